// One step of a crossed product's tile, which keeps a core's adders as busy as its multipliers.
#ifndef MLC_COMPILER_TARGET_CROSSED_STEP_H
#define MLC_COMPILER_TARGET_CROSSED_STEP_H

#include "mlir/IR/Builders.h"

namespace mlc {

// For each row's numbers a0, a1, a2, and each vector's b0, b1, b2, with two fused multiply-adds:
//
//   sums += a2 * b2
//   sums += (a0 + b1) * (a1 + b0)
struct CrossedStep {
  // The first row's numbers, and the i64 bytes from them to each other row's.
  mlir::Value terms;
  llvm::SmallVector<mlir::Value> laterRows;
  // Three lines of `vectors` each.
  mlir::Value lines;
  int vectors;
  int64_t lineBytes;
  // Row by row.
  mlir::ValueRange sums;
};

// In an order that LLVM cannot change, since its own runs at half the speed. Only for a machine
// with `hasFreeAdders`.
llvm::SmallVector<mlir::Value> emitCrossedStep(mlir::ImplicitLocOpBuilder &b,
                                               const CrossedStep &step);

} // namespace mlc

#endif // MLC_COMPILER_TARGET_CROSSED_STEP_H
