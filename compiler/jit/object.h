#ifndef MLC_COMPILER_JIT_OBJECT_H
#define MLC_COMPILER_JIT_OBJECT_H

#include "mlir/ExecutionEngine/ExecutionEngine.h"

#include <string>

namespace mlc {

// The object file that an engine with `enableObjectDump` has made of the LLVM module of this name.
llvm::Expected<std::string> readObject(mlir::ExecutionEngine &engine, llvm::StringRef moduleName);

} // namespace mlc

#endif // MLC_COMPILER_JIT_OBJECT_H
