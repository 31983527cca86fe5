// Long floating-point sums. After each block of terms an accumulator is settled: its value moves
// to a total, and it keeps what that addition rounded off. The error of the whole sum is then that
// of one block, however many there are.
#ifndef MLC_COMPILER_EMIT_SUMS_H
#define MLC_COMPILER_EMIT_SUMS_H

#include "compiler/emit/builder.h"

namespace mlc {

// The sum so far is always `total + accumulator`, and a total starts as -0.
void settle(KernelBuilder &b, mlir::Value &total, mlir::Value &accumulator);

// KernelBuilder::loop, for a body that adds a term to each of `sums`. A range that turns out to be
// a single block pays for one branch.
KernelBuilder::Values
sumInBlocks(KernelBuilder &b, const Range &range, mlir::ValueRange sums,
            llvm::function_ref<KernelBuilder::Values(Index, mlir::ValueRange)> body);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_SUMS_H
