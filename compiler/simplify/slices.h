// Slices in terms of symbolic sizes.
#ifndef MLC_COMPILER_SIMPLIFY_SLICES_H
#define MLC_COMPILER_SIMPLIFY_SLICES_H

#include "compiler/simplify/sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// The part of one dimension or loop that is wanted.
struct SliceRange {
  Size offset{0}, extent, stride{1};
  bool operator==(const SliceRange &) const = default;
};
using SliceRanges = llvm::SmallVector<SliceRange>;

SliceRanges getRanges(mlir::tensor::ExtractSliceOp slice, Sizes &sizes);
SliceRanges getWholeRanges(llvm::ArrayRef<Size> shape);

// Those parts of `tensor`, which need no slice if they are whole or it is empty or a fill.
mlir::Value cut(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes, mlir::Value tensor,
                llvm::ArrayRef<SliceRange> ranges);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_SLICES_H
