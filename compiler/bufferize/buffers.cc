#include "compiler/bufferize/buffers.h"

#include "compiler/support/speculation.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"

using namespace mlir;

namespace mlc {

MemRefType getGlobalBufferType(ShapedType type) {
  auto rowMajor = MemRefType::get(type.getShape(), type.getElementType());
  if (type.getRank() == 0 || ShapedType::isStaticShape(type.getShape().drop_front()))
    return rowMajor;
  return MemRefType::get(
      type.getShape(), type.getElementType(),
      StridedLayoutAttr::get(type.getContext(), 0, rowMajor.getStridesAndOffset().first));
}

LogicalResult createCopy(OpBuilder &builder, Location loc, Value from, Value to) {
  if (!isa<MemRefType>(from.getType()) || !isa<MemRefType>(to.getType()))
    return emitError(loc, "a tensor of unknown rank cannot be copied; cast it to a rank first");
  linalg::CopyOp::create(builder, loc, from, to);
  return success();
}

SmallVector<Value> getDynamicSizes(OpBuilder &builder, Value buffer, ShapedType type) {
  SmallVector<Value> sizes;
  for (int64_t dim = 0; dim < type.getRank(); ++dim)
    if (type.isDynamicDim(dim))
      sizes.push_back(builder.createOrFold<memref::DimOp>(buffer.getLoc(), buffer, dim));
  return sizes;
}

memref::AllocOp findWholeAllocation(Value buffer) {
  Block *block = buffer.getParentBlock();
  while (isa_and_present<memref::CastOp, memref::ExpandShapeOp, memref::CollapseShapeOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  return alloc && alloc->getBlock() == block && alloc.getType().getLayout().isIdentity() ? alloc
                                                                                         : nullptr;
}

void placeIn(memref::AllocOp alloc, Value storage) {
  OpBuilder builder(alloc);
  // Two dynamic sizes can differ behind equal types.
  if (storage.getType() != alloc.getType() || alloc.getType().getNumDynamicDims() > 1) {
    SmallVector<OpFoldResult> sizes = alloc.getMixedSizes();
    storage = memref::ReinterpretCastOp::create(
        builder, alloc.getLoc(), alloc.getType(), storage, builder.getIndexAttr(0), sizes,
        memref::computeStridesIRBlock(alloc.getLoc(), builder, sizes));
  }
  alloc.replaceAllUsesWith(storage);
  alloc.erase();
}

void UseSpan::add(Block *block, Operation *user) {
  user = block->findAncestorOpInBlock(*user);
  if (!user)
    return;
  if (!first || user->isBeforeInBlock(first))
    first = user;
  if (!last || last->isBeforeInBlock(user))
    last = user;
}

void UseSpan::addUsers(Block *block, const BufferViewFlowAnalysis::ValueSetT &buffers) {
  for (Value buffer : buffers)
    for (Operation *user : buffer.getUsers())
      add(block, user);
}

bool hoistBefore(Value value, Operation *point) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != point->getBlock() || op->isBeforeInBlock(point))
    return true;
  if (op == point || !canSpeculate(op) || op->getNumRegions() != 0 ||
      !llvm::all_of(op->getOperands(), [&](Value operand) { return hoistBefore(operand, point); }))
    return false;
  op->moveBefore(point);
  return true;
}

} // namespace mlc
