// What types say about the sizes of loops, and what plans assume where they say nothing.
#ifndef MLC_COMPILER_SUPPORT_LOOP_SIZES_H
#define MLC_COMPILER_SUPPORT_LOOP_SIZES_H

#include "compiler/target/machine.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

// A loop's size is static if that of any operand along it is, so every loop of a constant is.
// Upstream's getStaticLoopRanges asks only the first such operand.
llvm::SmallVector<int64_t> getStaticLoopSizes(mlir::linalg::LinalgOp op);

// The size that plans are compared at, where the real one is known only during a call.
inline int64_t sizeOrNominal(int64_t size) {
  return mlir::ShapedType::isDynamic(size) ? nominalSize : size;
}
// The same for the leading size of several, which is a batch.
inline int64_t batchOrUsual(int64_t size) { return mlir::ShapedType::isDynamic(size) ? 1 : size; }
// The product of such sizes. It saturates far above any that fits in memory.
int64_t nominalCount(llvm::ArrayRef<int64_t> sizes);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_LOOP_SIZES_H
