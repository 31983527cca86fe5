// The graph optimiser: brings linalg on tensors into the normal form that kernel formation expects.
#ifndef MLC_COMPILER_SIMPLIFY_PASSES_H
#define MLC_COMPILER_SIMPLIFY_PASSES_H

#include "compiler/options.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace mlc {

// Adds the `simplify` stage to a pass manager on the module.
void addSimplifyPasses(mlir::OpPassManager &pm, const CompileOptions &options);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_PASSES_H
