// An engine's public way to its object is dumpToObjectFile, which replaces the process's signal
// handlers, and ends the process if the write fails. So the engine's cache is read directly.
#include "compiler/jit/object.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlc {
namespace {

mlir::SimpleObjectCache &cacheOf(mlir::ExecutionEngine &engine);

template <auto Member>
struct CacheAccess {
  friend mlir::SimpleObjectCache &cacheOf(mlir::ExecutionEngine &engine) {
    return *(engine.*Member);
  }
};

// An explicit instantiation may name a private member.
template struct CacheAccess<&mlir::ExecutionEngine::cache>;

} // namespace

llvm::Expected<std::string> readObject(mlir::ExecutionEngine &engine, llvm::StringRef moduleName) {
  // The cache knows a module only by its name.
  llvm::LLVMContext context;
  llvm::Module namesake(moduleName, context);
  std::unique_ptr<llvm::MemoryBuffer> object = cacheOf(engine).getObject(&namesake);
  if (!object)
    return llvm::createStringError("the engine kept no object for '" + moduleName + "'");
  return object->getBuffer().str();
}

} // namespace mlc
