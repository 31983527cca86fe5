#include "compiler/jit/jit.h"

#include "compiler/jit/descriptor.h"
#include "compiler/jit/object.h"
#include "compiler/jit/optimize.h"
#include "runtime/host.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/Instructions.h"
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
    // LLVM has no flags for memory that cannot be read.
    region = llvm::sys::OwningMemoryBlock(
        Memory::allocateMappedMemory(size, nullptr, Memory::MF_READ, error));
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
  std::string name;
  SmallVector<std::string> imports, exports;
  std::string object;
  std::string error;
};

struct Code {
  CompactMapper mapper;
  std::vector<Unit> units;
  // Where each function lies that another unit uses, by the name of the constant that holds that.
  // An engine cannot link against one that is still compiling, so these are filled in as their
  // units are finished.
  llvm::StringMap<const void *> addresses;
};

constexpr llvm::StringLiteral addressPrefix = "address.";

std::string nameAddressOf(StringRef function) { return (addressPrefix + function).str(); }

void listAddresses(ArrayRef<ModuleOp> units, Code &code) {
  llvm::StringSet<> declared, defined;
  for (ModuleOp unit : units)
    for (auto function : unit.getOps<LLVM::LLVMFuncOp>())
      (function.isExternal() ? declared : defined).insert(function.getName());
  for (StringRef name : defined.keys())
    if (declared.contains(name))
      code.addresses.try_emplace(nameAddressOf(name));
}

bool isFirst(ModuleOp unit) {
  return unit == *unit->getParentOfType<ModuleOp>().getOps<ModuleOp>().begin();
}

UnitKind classify(ModuleOp unit) {
  if (unit->hasAttr(loopsAttrName))
    return UnitKind::Loops;
  return isFirst(unit) ? UnitKind::Calls : UnitKind::Kernels;
}

// Leaves a unit with no functions that others see, and none of theirs, but only their addresses.
void linkThroughAddresses(llvm::Module &unit, const Code &code) {
  for (llvm::Function &function : llvm::make_early_inc_range(unit)) {
    // The engine's wrappers for calls with packed arguments.
    if (function.getName().starts_with("_mlir_")) {
      function.eraseFromParent();
      continue;
    }
    if (!function.isDeclaration()) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
      function.setComdat(nullptr);
    }
  }
  for (llvm::Function &function : unit) {
    std::string name = nameAddressOf(function.getName());
    if (!code.addresses.contains(name))
      continue;
    llvm::GlobalVariable *address = unit.getOrInsertGlobal(name, function.getType());
    address->setConstant(true);
    if (!function.isDeclaration()) {
      address->setInitializer(&function);
      continue;
    }
    for (llvm::Use &use : llvm::make_early_inc_range(function.uses()))
      use.set(new llvm::LoadInst(function.getType(), address, "",
                                 cast<llvm::Instruction>(use.getUser())->getIterator()));
  }
}

class Compiler {
public:
  Compiler(const ModelInfo &info, const Target &target, const CompileRequest &request)
      : info(info), target(target), request(request) {}

  llvm::Expected<CompiledModel> run(ModuleOp module);

private:
  llvm::Error finish(llvm::Module &module, ModuleOp source, llvm::TargetMachine &machine,
                     Unit &unit);
  llvm::Error compileForeignUnit(ModuleOp source, llvm::TargetMachine &machine, Unit &unit);
  llvm::Error compileUnit(ModuleOp source, Unit &unit);
  llvm::orc::SymbolMap getImports(llvm::orc::MangleAndInterner intern,
                                  ArrayRef<std::string> addresses);

  const ModelInfo &info;
  const Target &target;
  const CompileRequest &request;
  std::shared_ptr<Code> code = std::make_shared<Code>();
  CompiledModel model;
};

llvm::orc::SymbolMap Compiler::getImports(llvm::orc::MangleAndInterner intern,
                                          ArrayRef<std::string> addresses) {
  llvm::orc::SymbolMap imports;
  auto add = [&](StringRef name, auto *address) {
    imports[intern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                             llvm::JITSymbolFlags::Exported};
  };
  for (const MlcSymbol *symbol = mlcRuntimeSymbols(); symbol->name; ++symbol)
    add(symbol->name, symbol->address);
  for (const std::string &name : addresses)
    add(name, &code->addresses.find(name)->second);
  return imports;
}

// Gives `module` its last form, and lists the symbols that pass between units.
llvm::Error Compiler::finish(llvm::Module &module, ModuleOp source, llvm::TargetMachine &machine,
                             Unit &unit) {
  unit.name = module.getModuleIdentifier();
  linkThroughAddresses(module, *code);
  for (llvm::Function &function : module)
    function.addFnAttr("tune-cpu", target.getCpu().name);
  if (isFirst(source))
    defineDescriptor(module, info, request.identity, target.getRequiredFeatures());
  for (llvm::GlobalVariable &global : module.globals()) {
    if (global.getName() == descriptorName || global.getName().starts_with(addressPrefix))
      (global.isDeclaration() ? unit.imports : unit.exports).push_back(global.getName().str());
    else if (!global.isDeclaration())
      global.setLinkage(llvm::GlobalValue::PrivateLinkage);
  }
  return optimize(module, classify(source), machine);
}

// An engine would try to load the code too.
llvm::Error Compiler::compileForeignUnit(ModuleOp source, llvm::TargetMachine &machine,
                                         Unit &unit) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateModuleToLLVMIR(source, context);
  if (!module)
    return llvm::createStringError("could not convert to LLVM IR");
  ExecutionEngine::setupTargetTripleAndDataLayout(module.get(), &machine);
  if (llvm::Error error = finish(*module, source, machine, unit))
    return error;
  auto object = llvm::orc::SimpleCompiler(machine)(*module);
  if (!object)
    return object.takeError();
  unit.object = (*object)->getBuffer().str();
  return llvm::Error::success();
}

llvm::Error Compiler::compileUnit(ModuleOp source, Unit &unit) {
  // Without optimisation LLVM selects instructions and registers in linear time.
  std::unique_ptr<llvm::TargetMachine> machine =
      target.createTargetMachine(classify(source) == UnitKind::Calls ? llvm::CodeGenOptLevel::None
                                                                     : llvm::CodeGenOptLevel::Less);
  llvm::TargetMachine &tuning = *machine;
  if (target.isForeign())
    return compileForeignUnit(source, tuning, unit);
  auto transform = [&](llvm::Module *module) { return finish(*module, source, tuning, unit); };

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
  unit.engine->registerSymbols([&](auto intern) { return getImports(intern, unit.imports); });

  for (const std::string &name : unit.exports) {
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
  return request.keepObjects ? readObject(*unit.engine, unit.name).moveInto(unit.object)
                             : llvm::Error::success();
}

llvm::Expected<CompiledModel> Compiler::run(ModuleOp module) {
  auto sources = llvm::to_vector(module.getOps<ModuleOp>());
  code->units.resize(sources.size());
  listAddresses(sources, *code);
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
