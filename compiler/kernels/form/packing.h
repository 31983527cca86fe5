// Chooses how a reduction's constant operand is laid out.
#ifndef MLC_COMPILER_KERNELS_FORM_PACKING_H
#define MLC_COMPILER_KERNELS_FORM_PACKING_H

#include "compiler/kernels/plan/stage.h"

namespace mlc {

struct PackingPolicy {
  // A decoder runs most of its calls on one row, wherever their number is open.
  bool isDecoder = false;
  bool allowsWinograd = true;
};

// Nothing if `weight` is no constant, or gains nothing.
std::optional<Packing> choosePacking(mlir::linalg::GenericOp op, mlir::OpOperand *weight,
                                     const Machine &machine, const PackingPolicy &policy);

// The points of the parallel loops that leave `right` in place.
int64_t countRows(mlir::linalg::GenericOp op, mlir::OpOperand *right);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_PACKING_H
