// Lets kernels write straight into their part of a concatenation.
#ifndef MLC_COMPILER_KERNELS_FORM_CONCAT_H
#define MLC_COMPILER_KERNELS_FORM_CONCAT_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// Turns `concat` into insertions. An operand that a launch makes for it alone is made in place.
void concatenateInPlace(mlir::tensor::ConcatOp concat);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_CONCAT_H
