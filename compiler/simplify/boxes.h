// Pads, concatenations and slices, which all place or cut boxes along some dimensions and treat
// the others alike.
#ifndef MLC_COMPILER_SIMPLIFY_BOXES_H
#define MLC_COMPILER_SIMPLIFY_BOXES_H

#include "compiler/simplify/sizes.h"

namespace mlc {

// A tensor that such an operation reads or yields.
struct BoxTensor {
  mlir::Value value;
  // For each dimension of the operation, the tensor's own; nothing where a slice has dropped it.
  llvm::SmallVector<std::optional<unsigned>> dims;
  // Whether it is the small side of a slice, which may drop dimensions of size 1.
  bool isSlice = false;
};

struct Box {
  mlir::Operation *op = nullptr;
  llvm::SmallVector<BoxTensor> inputs;
  BoxTensor result;
  // For each dimension, whether it passes through whole.
  llvm::SmallVector<bool> isWhole;
};

// Nothing for other operations, and for updates that must stay as they are to happen in place.
std::optional<Box> matchBox(mlir::Operation *op, Sizes &sizes);

// The same operation on `inputs`, whose dimension `i` is the old dimension `origins[i]` or, if that
// is whole, a factor of it. The small side of a slice has no dimension of size 1.
mlir::Value rebuildBox(mlir::OpBuilder &builder, Sizes &sizes, const Box &box,
                       mlir::ValueRange inputs, llvm::ArrayRef<unsigned> origins);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_BOXES_H
