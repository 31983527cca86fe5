// The graph optimiser: brings linalg on tensors into one normal form. It knows no CPU.
#ifndef MLC_COMPILER_SIMPLIFY_PASSES_H
#define MLC_COMPILER_SIMPLIFY_PASSES_H

#include "compiler/fold/fold_constants.h"
#include "compiler/options.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// The `simplify` stage.
void addSimplifyPasses(mlir::OpPassManager &pm, const CompileOptions &options,
                       PlainCompiler compileConstants);

// Its last steps, which restore the normal form after elementwise operations have been added.
void addFinalFusion(mlir::OpPassManager &pm);

// A step that fails unless the normal form holds.
void addNormalFormCheck(mlir::OpPassManager &pm);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_PASSES_H
