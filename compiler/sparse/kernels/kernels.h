// The tuned sparse kernels: formation on tensors, then generation on buffers.
#ifndef MLC_COMPILER_SPARSE_KERNELS_KERNELS_H
#define MLC_COMPILER_SPARSE_KERNELS_KERNELS_H

#include "compiler/kernels/launch/dispatch.h"
#include "compiler/support/explainer.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlc::sparse {

// Takes the products that are planned as sparse or pruned. One that no kernel suits becomes direct.
void formKernels(mlir::ModuleOp module, const Explainer &explainer);

const KernelGenerator &getGenerator();

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_KERNELS_H
