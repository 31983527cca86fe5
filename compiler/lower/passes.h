// The last three stages: from buffers and dispatches to the LLVM dialect.
#ifndef MLC_COMPILER_LOWER_PASSES_H
#define MLC_COMPILER_LOWER_PASSES_H

#include "compiler/options.h"
#include "compiler/support/model_info.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// Turns whatever linalg is left into plain loops, and lays out the temporaries of static size.
void addLoopPasses(mlir::OpPassManager &pm, const CompileOptions &options);

// Gives functions and kernels the signatures of runtime/abi.h, and turns memory, weights, state and
// dispatches into calls to the runtime. Leaves only nested modules, which are compiled each by
// itself: the model's functions in the first, their outlined loops in the next, and the kernels
// shared among the others.
void addAbiPasses(mlir::OpPassManager &pm, ModelInfo &info);

// Converts each of those modules to the LLVM dialect. A failed assertion returns its status.
void addLlvmPasses(mlir::OpPassManager &pm);

} // namespace mlc

#endif // MLC_COMPILER_LOWER_PASSES_H
