// Finds the operations that kernels can run, and puts them in the form that Stage describes.
#ifndef MLC_COMPILER_KERNELS_FORM_STAGES_H
#define MLC_COMPILER_KERNELS_FORM_STAGES_H

#include "compiler/kernels/plan/stage.h"

namespace mlc {

// In the order of their last operations.
llvm::SmallVector<Stage> formStages(mlir::Block &block);

// Whether a kernel can take a tensor or buffer of this type.
bool isKernelOperand(mlir::Type type);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_STAGES_H
