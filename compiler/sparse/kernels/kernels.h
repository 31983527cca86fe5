// The tuned sparse kernels: formation on tensors, then generation on buffers.
#ifndef MLC_COMPILER_SPARSE_KERNELS_KERNELS_H
#define MLC_COMPILER_SPARSE_KERNELS_KERNELS_H

#include "compiler/options.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlc::sparse {

void formKernels(mlir::ModuleOp module, const CompileOptions &options);
void generateKernels(mlir::ModuleOp module, const CompileOptions &options);

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_KERNELS_H
