#ifndef MLC_COMPILER_SUPPORT_SPECULATION_H
#define MLC_COMPILER_SUPPORT_SPECULATION_H

namespace mlir {
class Operation;
} // namespace mlir

namespace mlc {

// Whether `op` may move ahead of the checks and branches that stand in front of it. MLIR's isPure
// does not say so: it also holds for several operations that trap on a divisor of 0 or -1.
bool canSpeculate(mlir::Operation *op);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_SPECULATION_H
