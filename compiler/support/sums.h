// Recognises floating-point sums, and says how long one accumulator may run. Its error grows with
// the terms that it takes: equal ones can drift by 1e-8 of the total for each.
#ifndef MLC_COMPILER_SUPPORT_SUMS_H
#define MLC_COMPILER_SUPPORT_SUMS_H

#include "mlir/IR/Block.h"

namespace mlc {

// The terms in each block of a long sum. A product's block is longer, since ending one takes as
// long as eight of its terms; it is a multiple of every unrolling.
constexpr int64_t sumBlock = 64, productBlock = 768;
// A product that is known to be no longer than this is one block.
constexpr int64_t longestPlainProduct = 4 * productBlock;

// Whether the body of a linalg operation only adds terms to, or takes them from, the floating-point
// accumulator of result `number`. It may leave some out with a select.
bool isSum(mlir::Block &body, unsigned number);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_SUMS_H
