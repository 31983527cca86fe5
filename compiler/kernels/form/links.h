// Finds the operations that kernels can run, and puts them in the form that Link describes.
#ifndef MLC_COMPILER_KERNELS_FORM_LINKS_H
#define MLC_COMPILER_KERNELS_FORM_LINKS_H

#include "compiler/kernels/link.h"

namespace mlc {

// In the order of their last operations.
llvm::SmallVector<Link> formLinks(mlir::Block &block);

// Why no kernel can run an operation, as the end of a sentence about it; or null if one can.
const char *findObstacle(mlir::linalg::GenericOp op);
const char *findObstacle(mlir::tensor::PadOp pad);

// Whether plain loops finish an operation sooner than a dispatch would.
bool isTiny(llvm::ArrayRef<int64_t> sizes);

// Whether a kernel can take a tensor or buffer of this type.
bool isKernelOperand(mlir::Type type);

// Leaves only what emitBody knows, where that is possible.
void tidyBody(mlir::linalg::GenericOp op);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_LINKS_H
