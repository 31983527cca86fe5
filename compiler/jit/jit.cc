#include "compiler/jit/jit.h"

#include "compiler/jit/descriptor.h"
#include "compiler/jit/optimize.h"
#include "runtime/host.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <deque>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;

namespace mlc {
namespace {

// Keeps a unit's sections within reach of each other's 32-bit offsets, however many gigabytes of
// weights are mapped between two of its allocations.
class CompactMapper : public llvm::SectionMemoryManager::MemoryMapper {
public:
  using Memory = llvm::sys::Memory;

  llvm::sys::MemoryBlock allocateMappedMemory(llvm::SectionMemoryManager::AllocationPurpose,
                                              size_t bytes, const llvm::sys::MemoryBlock *,
                                              unsigned flags, std::error_code &error) override {
    if (!region.base())
      region = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(size, nullptr, 0, error));
    bytes = llvm::alignTo(bytes, llvm::sys::Process::getPageSizeEstimate());
    if (!region.base() || used + bytes > size) {
      error = std::make_error_code(std::errc::not_enough_memory);
      return {};
    }
    llvm::sys::MemoryBlock block(static_cast<char *>(region.base()) + used, bytes);
    used += bytes;
    error = Memory::protectMappedMemory(block, flags);
    return block;
  }

  std::error_code protectMappedMemory(const llvm::sys::MemoryBlock &block,
                                      unsigned flags) override {
    return Memory::protectMappedMemory(block, flags);
  }

  std::error_code releaseMappedMemory(llvm::sys::MemoryBlock &) override { return {}; }

private:
  static constexpr size_t size = size_t{128} << 20;
  llvm::sys::OwningMemoryBlock region;
  size_t used = 0;
};

struct Unit {
  CompactMapper mapper;
  std::unique_ptr<ExecutionEngine> engine;
  std::string object;
  std::string error;
};

struct Code {
  std::deque<Unit> units;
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

// The engine gives up its object only by writing a file, so it is given one that lives in memory.
llvm::Expected<std::string> takeObject(ExecutionEngine &engine) {
  int file = memfd_create("mlc-object", MFD_CLOEXEC);
  if (file < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::scope_exit closeFile([&] { close(file); });
  std::string path = "/proc/self/fd/" + std::to_string(file);
  engine.dumpToObjectFile(path);
  auto object = llvm::MemoryBuffer::getFileAsStream(path);
  if (!object)
    return llvm::createFileError(path, object.getError());
  return (*object)->getBuffer().str();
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
  std::unique_ptr<llvm::TargetMachine> machine = target.createMachine(
      kind == UnitKind::Calls ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default);
  llvm::TargetMachine &tuning = *machine;
  SmallVector<std::string> exports;
  auto transform = [&](llvm::Module *module) {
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
  options.sectionMemoryMapper = &unit.mapper;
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
  return request.keepObjects ? takeObject(*unit.engine).moveInto(unit.object)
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
