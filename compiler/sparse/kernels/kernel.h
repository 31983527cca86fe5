// What the generators of sparse kernels share.
#ifndef MLC_COMPILER_SPARSE_KERNELS_KERNEL_H
#define MLC_COMPILER_SPARSE_KERNELS_KERNEL_H

#include "compiler/kernels/emit/memory.h"
#include "compiler/sparse/kernels/spec.h"

namespace mlc::sparse {

// A point in the product's loops. Loops that an operand does not use may hold anything.
using Point = llvm::SmallVector<Index>;

// A kernel function that is being built. The views' strides are by loop, not by dimension.
struct Kernel {
  Address addressOf(const View &view, const Point &point) const;
  Index sizeOf(llvm::ArrayRef<int64_t> loops) const;
  // Sets `loops` of the point from their row-major position.
  void place(Point &point, llvm::ArrayRef<int64_t> loops, const Index &position) const;
  // Applies the epilogue to sums whose lanes run along the innermost column loop, and stores them.
  // Where `streams` holds, the store is aligned and bypasses the caches.
  void finish(mlir::Value sums, const Point &point, const Lanes &lanes,
              mlir::Value streams = nullptr) const;

  KernelBuilder &b;
  const KernelSpec &spec;
  mlir::Block &epilogue;
  Address storage;
  llvm::SmallVector<View> factors;
  llvm::SmallVector<View> epilogueInputs;
  View output;
  llvm::SmallVector<Index> sizes;
  Index piece;
  Index pieces;
  Address scratch;
};

// rows.cc
void emitSpmv(const Kernel &kernel);
void emitSpmm(const Kernel &kernel);
void emitSddmm(const Kernel &kernel);

// pruned.cc

// The last two of a pruned product's parameters follow the static size of each loop.
struct PrunedShape {
  PrunedShape(const KernelSpec &spec, int lanes);

  int64_t vectors;
  int64_t panelColumns;
  int64_t tileRows;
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
