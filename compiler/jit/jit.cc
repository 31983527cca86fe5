#include "compiler/jit/jit.h"

#include "compiler/jit/descriptor.h"
#include "compiler/jit/object.h"
#include "compiler/jit/optimize.h"
#include "runtime/host.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/Threading.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Process.h"

#include <atomic>

using namespace mlir;

namespace mlc {
namespace {

// Keeps the units' sections within reach of each other's 32-bit offsets, however many gigabytes of
// weights are mapped between two of their allocations. Any thread may call it.
class CompactMapper : public llvm::SectionMemoryManager::MemoryMapper {
public:
  using Memory = llvm::sys::Memory;

  CompactMapper() {
    std::error_code error;
    region = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(size, nullptr, 0, error));
    if (error)
      failOnMemory();
  }

  llvm::sys::MemoryBlock allocateMappedMemory(llvm::SectionMemoryManager::AllocationPurpose,
                                              size_t bytes, const llvm::sys::MemoryBlock *,
                                              unsigned flags, std::error_code &error) override {
    bytes = llvm::alignTo(bytes, llvm::sys::Process::getPageSizeEstimate());
    size_t offset = used.fetch_add(bytes);
    llvm::sys::MemoryBlock block(static_cast<char *>(region.base()) + offset, bytes);
    if (offset + bytes > size || Memory::protectMappedMemory(block, flags))
      failOnMemory();
    error = {};
    return block;
  }

  std::error_code protectMappedMemory(const llvm::sys::MemoryBlock &block,
                                      unsigned flags) override {
    return Memory::protectMappedMemory(block, flags);
  }

  std::error_code releaseMappedMemory(llvm::sys::MemoryBlock &) override { return {}; }

private:
  // An error that is returned to LLVM's linker ends the process.
  [[noreturn]] static void failOnMemory() {
    llvm::report_bad_alloc_error("no memory for the model's code");
  }

  static constexpr size_t size = size_t{128} << 20;
  llvm::sys::OwningMemoryBlock region;
  std::atomic<size_t> used = 0;
};

struct Unit {
  std::unique_ptr<ExecutionEngine> engine;
  std::string object;
  std::string error;
};

struct Code {
  CompactMapper mapper;
  std::vector<Unit> units;
  // The `address.*` constants as the model's functions see them, by name. An engine cannot link
  // against another that is still compiling, so they are filled in as the kernels are finished.
  llvm::StringMap<const void *> addresses;
};

UnitKind classify(ModuleOp unit) {
  if (unit != *unit->getParentOfType<ModuleOp>().getOps<ModuleOp>().begin())
    return UnitKind::Kernels;
  return unit->hasAttr(loopsAttrName) ? UnitKind::Loops : UnitKind::Calls;
}

// Leaves the descriptor and the kernels' addresses as a unit's only exports.
void chooseExports(llvm::Module &unit) {
  for (llvm::Function &function : llvm::make_early_inc_range(unit)) {
    // The engine's wrappers for calls with packed arguments.
    if (function.getName().starts_with("_mlir_")) {
      function.eraseFromParent();
      continue;
    }
    if (function.isDeclaration())
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.setComdat(nullptr);
    if (StringRef name = function.getName(); name.consume_front(kernelPrefix))
      new llvm::GlobalVariable(unit, function.getType(), /*isConstant=*/true,
                               llvm::GlobalValue::ExternalLinkage, &function, addressPrefix + name);
  }
}

class Compiler {
public:
  Compiler(const ModelInfo &info, const Target &target, const CompileRequest &request)
      : info(info), target(target), request(request) {}

  llvm::Expected<CompiledModel> run(ModuleOp module);

private:
  llvm::Error compileUnit(ModuleOp source, Unit &unit);
  llvm::orc::SymbolMap getImports(llvm::orc::MangleAndInterner intern, UnitKind kind);

  const ModelInfo &info;
  const Target &target;
  const CompileRequest &request;
  std::shared_ptr<Code> code = std::make_shared<Code>();
  CompiledModel model;
};

llvm::orc::SymbolMap Compiler::getImports(llvm::orc::MangleAndInterner intern, UnitKind kind) {
  llvm::orc::SymbolMap imports;
  auto add = [&](StringRef name, auto *address) {
    imports[intern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                             llvm::JITSymbolFlags::Exported};
  };
  for (const MlcSymbol *symbol = mlcRuntimeSymbols(); symbol->name; ++symbol)
    add(symbol->name, symbol->address);
  if (kind != UnitKind::Kernels)
    for (auto &[name, address] : code->addresses)
      add(name, &address);
  return imports;
}

llvm::Error Compiler::compileUnit(ModuleOp source, Unit &unit) {
  UnitKind kind = classify(source);
  // Without optimisation LLVM selects instructions and registers in linear time.
  std::unique_ptr<llvm::TargetMachine> machine = target.createTargetMachine(
      kind == UnitKind::Calls ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less);
  llvm::TargetMachine &tuning = *machine;
  SmallVector<std::string> exports;
  std::string moduleName;
  auto transform = [&](llvm::Module *module) {
    moduleName = module->getModuleIdentifier();
    chooseExports(*module);
    if (kind != UnitKind::Kernels)
      defineDescriptor(*module, info, request.identity, target.getRequiredFeatures());
    for (llvm::GlobalVariable &global : module->globals()) {
      if (global.isDeclaration())
        continue;
      if (global.getName() == descriptorName || global.getName().starts_with(addressPrefix))
        exports.push_back(global.getName().str());
      else
        global.setLinkage(llvm::GlobalValue::PrivateLinkage);
    }
    return optimize(*module, kind, tuning);
  };

  ExecutionEngineOptions options;
  options.transformer = transform;
  options.sectionMemoryMapper = &code->mapper;
  options.enableObjectDump = request.keepObjects;
  // perf's listener leaves files behind, so it runs only where perf's own variable says to put
  // them.
  options.enablePerfNotificationListener = llvm::sys::Process::GetEnv("JITDUMPDIR").has_value();
  if (llvm::Error error =
          ExecutionEngine::create(source, options, std::move(machine)).moveInto(unit.engine))
    return error;
  source.getBody()->clear();
  unit.engine->registerSymbols([&](auto intern) { return getImports(intern, kind); });

  for (const std::string &name : exports) {
    llvm::Expected<void *> address = unit.engine->lookup(name);
    if (!address)
      return address.takeError();
    if (name == descriptorName)
      model.module = static_cast<const MlcModule *>(*address);
    else
      code->addresses.find(name)->second = *static_cast<const void **>(*address);
  }
  // An engine compiles a stub of its own as it is destroyed.
  tuning.setOptLevel(llvm::CodeGenOptLevel::None);
  return request.keepObjects ? readObject(*unit.engine, moduleName).moveInto(unit.object)
                             : llvm::Error::success();
}

llvm::Expected<CompiledModel> Compiler::run(ModuleOp module) {
  auto sources = llvm::to_vector(module.getOps<ModuleOp>());
  code->units.resize(sources.size());
  for (const KernelInfo &kernel : info.kernels)
    code->addresses.try_emplace((addressPrefix + kernel.name).str());
  parallelFor(module.getContext(), 0, sources.size(), [&](size_t index) {
    if (llvm::Error error = compileUnit(sources[index], code->units[index]))
      code->units[index].error = llvm::toString(std::move(error));
  });

  for (Unit &unit : code->units) {
    if (!unit.error.empty())
      return llvm::make_error<CompilerBug>("cannot generate machine code: " + unit.error,
                                           llvm::inconvertibleErrorCode());
    if (request.keepObjects)
      model.objects.push_back(std::move(unit.object));
  }
  for (ArrayRef<char> weight : info.weights) {
    model.weights.push_back(weight.data());
    model.weightSizes.push_back(weight.size());
  }
  model.code = code;
  return std::move(model);
}

} // namespace

char CompilerBug::ID = 0;

llvm::Expected<CompiledModel> generateCode(ModuleOp module, const ModelInfo &info,
                                           const Target &target, const CompileRequest &request) {
  return Compiler(info, target, request).run(module);
}

} // namespace mlc
