// What the types of a linalg operation say about its loops.
#ifndef MLC_COMPILER_SUPPORT_LOOP_SIZES_H
#define MLC_COMPILER_SUPPORT_LOOP_SIZES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

// A loop's size is static if that of any operand along it is, so every loop of a constant is.
// Upstream's getStaticLoopRanges asks only the first such operand.
llvm::SmallVector<int64_t> getStaticLoopSizes(mlir::linalg::LinalgOp op);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_LOOP_SIZES_H
