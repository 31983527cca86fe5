// Tests what docs/normal-form.md promises without exception.
#include "compiler/simplify/generics.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// The rule that an operation breaks, or null.
using Fault = const char *;

Fault checkOutputs(GenericOp op) {
  for (OpOperand &output : op.getDpsInitsMutable())
    if (op.getNumReductionLoops() == 0 && op.getMatchingIndexingMap(&output).isPermutation() &&
        (op.payloadUsesValueFromOperand(&output) || !output.get().getDefiningOp<tensor::EmptyOp>()))
      return "an elementwise operation writes a tensor.empty";
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(getCombiner(op)) ||
      op.getNumReductionLoops() == 0)
    return nullptr;
  OpOperand *output = op.getDpsInitOperand(0);
  Type type = getElementTypeOrSelf(output->get());
  if (!op.getMatchingIndexingMap(output).isProjectedPermutation() ||
      (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32))
    return nullptr;
  auto fill = output->get().getDefiningOp<linalg::FillOp>();
  bool isZero = fill && (matchPattern(fill.value(), m_AnyZeroFloat()) ||
                         matchPattern(fill.value(), m_Zero()));
  return isZero ? nullptr : "a sum starts from a fill of zero";
}

Fault checkInput(GenericOp op, OpOperand &input) {
  if (!op.payloadUsesValueFromOperand(&input))
    return nullptr;
  Value value = input.get();
  SplatElementsAttr splat;
  if (!isa<TensorType>(value.getType()) ||
      (matchPattern(value, m_Constant(&splat)) && splat.getElementType().isIntOrIndexOrFloat()))
    return "scalars and splats are in the bodies";
  GenericOp producer = getProducer(value);
  if (!isView(producer) || isWindowed(op, input))
    return nullptr;
  // A broadcast may be all that gives a loop its size.
  return producer.getIndexingMapsArray().front().isPermutation()
             ? "transposes are part of their consumers' indexing maps"
             : nullptr;
}

Fault check(linalg::LinalgOp any) {
  if (any->getNumResults() == 0 || !isDense(any) || isa<linalg::FillOp>(any))
    return nullptr;
  GenericOp op = asGeneric(any);
  if (!op)
    return "dense computation is linalg.generic";
  if (op->use_empty() && isMemoryEffectFree(op))
    return "nothing is computed that is not used";
  for (OpOperand *input : op.getDpsInputOperands())
    if (Fault fault = checkInput(op, *input))
      return fault;
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  AffineMap result = op.getIndexingMapsArray().back();
  if (result.isProjectedPermutation() && result.getNumResults() == parallel.size() &&
      result != AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
                    .getMajorSubMap(parallel.size()) &&
      !parallel.empty())
    return "parallel loops come first, in the order of the result's dimensions";
  return checkOutputs(op);
}

} // namespace

LogicalResult checkNormalForm(func::FuncOp function) {
  WalkResult result = function.walk<WalkOrder::PreOrder>([](linalg::LinalgOp op) {
    Fault fault = check(op);
    if (!fault)
      return WalkResult::skip();
    op->emitError("not in the normal form, where ") << fault;
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

} // namespace mlc
