// Chains of collapse_shape and expand_shape, seen as one change of shape.
#ifndef MLC_COMPILER_SIMPLIFY_RESHAPES_H
#define MLC_COMPILER_SIMPLIFY_RESHAPES_H

#include "compiler/simplify/sizes.h"

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace mlc {

// Whether `op` is a collapse_shape or expand_shape of a dense tensor.
bool isReshape(mlir::Operation *op);

// What `value` is a reshape of, or else itself.
mlir::Value stripReshapes(mlir::Value value);

// Neighbouring dimensions that hold the same elements before and after a reshape.
struct ReshapePart {
  mlir::ReassociationIndices from, to;
};

// The finest parts that can be proved. They cover both shapes, unless one has rank 0.
llvm::SmallVector<ReshapePart> partitionDimensions(llvm::ArrayRef<Size> from,
                                                   llvm::ArrayRef<Size> to);

// The elements of `value` in `shape`, with as few operations after their producer as possible.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes,
                          mlir::Value value, llvm::ArrayRef<Size> shape);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_RESHAPES_H
