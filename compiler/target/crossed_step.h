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
  struct Operand {
    int64_t offsetOf(int64_t number, size_t term) const {
      return number * stride + static_cast<int64_t>(term) * termStride;
    }

    mlir::Value pointer;
    int64_t count;
    // In bytes.
    int64_t stride, termStride;
  };
  Operand rows, vectors;
  // Row by row.
  mlir::ValueRange sums;
};

namespace architecture {

// In an order that LLVM cannot change, since its own runs at half the speed. Only for a machine
// with `hasFreeAdders`.
llvm::SmallVector<mlir::Value> emitCrossedStep(mlir::ImplicitLocOpBuilder &b,
                                               const CrossedStep &step);

} // namespace architecture
} // namespace mlc

#endif // MLC_COMPILER_TARGET_CROSSED_STEP_H
