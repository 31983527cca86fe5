// Gives floating-point sums an accumulator that is wider than their result.
#ifndef MLC_COMPILER_PREPARE_WIDEN_SUMS_H
#define MLC_COMPILER_PREPARE_WIDEN_SUMS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// Sums of floats narrower than f32 are taken in f32, as every other runtime takes them.
mlir::LogicalResult widenNarrowSums(mlir::func::FuncOp function);

// For the sums that no kernel took, which would otherwise run in one accumulator: a long one in f32
// is taken in f64, and one in f64 keeps its rounding errors in a second f64.
mlir::LogicalResult widenLongSums(mlir::func::FuncOp function);

} // namespace mlc

#endif // MLC_COMPILER_PREPARE_WIDEN_SUMS_H
