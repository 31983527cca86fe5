// Compiles units in the LLVM dialect to machine code, in parallel, with an ExecutionEngine each.
#ifndef MLC_COMPILER_JIT_JIT_H
#define MLC_COMPILER_JIT_JIT_H

#include "compiler/compiler.h"
#include "compiler/support/model_info.h"
#include "compiler/target/target.h"

namespace mlc {

// `module` is what the `llvm` stage leaves.
llvm::Expected<CompiledModel> generateCode(mlir::ModuleOp module, const ModelInfo &info,
                                           const Target &target, const CompileRequest &request);

} // namespace mlc

#endif // MLC_COMPILER_JIT_JIT_H
