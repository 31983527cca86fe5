// Decides whether a weight with many zeros is worth a sparse kernel. weights/pruned.h has its
// method.
#ifndef MLC_COMPILER_PLAN_PRUNED_H
#define MLC_COMPILER_PLAN_PRUNED_H

#include "compiler/plan/plan.h"

namespace mlc {

// The loops of a pruned product, each in the order of memory.
struct PrunedLoops {
  // `stored` maps the loops to the tensor that the kernel writes. Nothing unless the product is one
  // of plain matrices, whose activation may be read with strides.
  static std::optional<PrunedLoops> of(const MatrixProduct &layer, mlir::AffineMap stored);

  Loops rows, columns, depth;
};

// Nothing unless the sparse kernel is clearly faster than a dense one that runs `denseSpeedup`
// times as fast as in f32.
std::optional<Plan> planPruned(const MatrixProduct &layer, const Rows &rows, double denseSpeedup,
                               const Machine &machine);

// The widths, in vectors of rows, that a kernel has code for. A tile runs the narrowest that holds
// it.
llvm::SmallVector<int64_t> getTileWidths(const Format &format, std::optional<int64_t> rows);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_PRUNED_H
