// What the generators of sparse kernels share.
#ifndef MLC_COMPILER_SPARSE_KERNELS_KERNEL_H
#define MLC_COMPILER_SPARSE_KERNELS_KERNEL_H

#include "compiler/emit/memory.h"
#include "compiler/kernels/launch/dispatch.h"
#include "compiler/sparse/kernels/spec.h"

namespace mlc::sparse {

// A point in the product's loops. Loops that an operand does not use may hold anything.
using Point = llvm::SmallVector<Index>;

// A kernel function bound to its operands, where it is built or launched. The views' strides are by
// loop, not by dimension.
struct Kernel {
  Kernel(KernelBuilder &b, const Call &call);

  Address addressOf(const View &view, const Point &point) const;
  Index sizeOf(llvm::ArrayRef<unsigned> loops) const;
  // Sets `loops` of the point from their row-major position.
  void place(Point &point, llvm::ArrayRef<unsigned> loops, const Index &position) const;
  // Applies the epilogue to sums whose lanes run along the innermost column loop, and stores them.
  // Where `streams` holds, the store is aligned and bypasses the caches.
  void finish(mlir::Value sums, const Point &point, const Lanes &lanes,
              mlir::Value streams = nullptr) const;

  KernelBuilder &b;
  KernelSpec spec;
  mlir::Block &epilogue;
  // The sparse operand, or the pruned weight, whose size is not given.
  Address storage;
  Index storageBytes;
  llvm::SmallVector<View> factors;
  llvm::SmallVector<View> epilogueInputs;
  View output;
  llvm::SmallVector<Index> sizes;
  // Only where it is built.
  Piece piece;
};

// rows.cc
void emitSpmv(const Kernel &kernel);
void emitSpmm(const Kernel &kernel);
void emitSddmm(const Kernel &kernel);

// pruned.cc

struct PrunedShape {
  explicit PrunedShape(const KernelSpec &spec);

  Format format;
  int64_t vectors;
  // With the innermost loop of each padded to whole vectors.
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t panels;
  // Where the parts of the scratch start, in bytes. The transposed tile comes first.
  int64_t sums;
  int64_t rowsOfSums;
  int64_t start;
  int64_t scratchBytes;
};
void emitPruned(const Kernel &kernel);

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_KERNEL_H
