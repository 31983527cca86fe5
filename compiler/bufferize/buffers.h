// What the steps of `bufferize` ask about buffers.
#ifndef MLC_COMPILER_BUFFERIZE_BUFFERS_H
#define MLC_COMPILER_BUFFERIZE_BUFFERS_H

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlc {

// The type of a global's storage, whose strides follow its capacity and not its shape.
mlir::MemRefType getGlobalBufferType(mlir::ShapedType type);

mlir::LogicalResult createCopy(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value from,
                               mlir::Value to);

// The sizes of `buffer` that are dynamic in `type`.
llvm::SmallVector<mlir::Value> getDynamicSizes(mlir::OpBuilder &builder, mlir::Value buffer,
                                               mlir::ShapedType type);

// The allocation that `buffer` is the whole of, in the same block and the same order; or null.
mlir::memref::AllocOp findWholeAllocation(mlir::Value buffer);

// Replaces `alloc` with a view of the row-major `storage`, which holds as many elements.
void placeIn(mlir::memref::AllocOp alloc, mlir::Value storage);

// The first and last operations of a block that use some buffers, directly or in their regions.
struct UseSpan {
  mlir::Operation *first = nullptr;
  mlir::Operation *last = nullptr;

  void add(mlir::Block *block, mlir::Operation *user);
  void addUsers(mlir::Block *block, const mlir::BufferViewFlowAnalysis::ValueSetT &buffers);
};

// Makes `value` available before `point`, by moving up the pure operations that compute it.
bool hoistBefore(mlir::Value value, mlir::Operation *point);

} // namespace mlc

#endif // MLC_COMPILER_BUFFERIZE_BUFFERS_H
