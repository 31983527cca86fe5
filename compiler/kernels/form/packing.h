// Chooses how a reduction's constant operand is laid out.
#ifndef MLC_COMPILER_KERNELS_FORM_PACKING_H
#define MLC_COMPILER_KERNELS_FORM_PACKING_H

#include "compiler/kernels/plan/stage.h"

namespace mlc {

// Nothing if `weight` is no constant, or gains nothing. A decoder runs most of its calls on one
// row, wherever their number is open.
std::optional<Packing> choosePacking(mlir::linalg::GenericOp op, mlir::OpOperand *weight,
                                     const Machine &machine, bool isDecoder);

// The points of the parallel loops that leave `right` in place.
int64_t countRows(mlir::linalg::GenericOp op, mlir::OpOperand *right);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_PACKING_H
