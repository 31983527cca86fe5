#include "compiler/simplify/products.h"

#include "compiler/support/loop_sizes.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

bool isZero(Value scalar) {
  return scalar && (matchPattern(scalar, m_AnyZeroFloat()) || matchPattern(scalar, m_Zero()));
}

Value extend(OpBuilder &builder, Value element, Type type, bool isUnsigned) {
  Location loc = element.getLoc();
  if (element.getType() == type)
    return element;
  if (isa<FloatType>(type) && element.getType().isInteger())
    return arith::SIToFPOp::create(builder, loc, type, element);
  if (isa<FloatType>(type))
    return arith::ExtFOp::create(builder, loc, type, element);
  if (isUnsigned)
    return arith::ExtUIOp::create(builder, loc, type, element);
  return arith::ExtSIOp::create(builder, loc, type, element);
}

} // namespace

std::optional<WeightedProduct> WeightedProduct::match(GenericOp op,
                                                      function_ref<bool(Value)> isWeight) {
  auto fill = op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  if (!isContraction(op) || !fill || !isZero(fill.value()) ||
      op.getBody()->getOperations().size() != 3)
    return std::nullopt;
  WeightedProduct product{op, op.getDpsInputOperand(0), op.getDpsInputOperand(1)};
  if (isWeight(product.activation->get()))
    std::swap(product.activation, product.weights);
  AffineMap map = product.mapOf(product.weights), result = op.getIndexingMapsArray().back();
  if (isWeight(product.activation->get()) || !isWeight(product.weights->get()) ||
      !map.isProjectedPermutation() || !result.isProjectedPermutation() ||
      result.getNumResults() != op.getNumParallelLoops() ||
      ShapedType::isDynamicShape(op.getShape(product.weights)))
    return std::nullopt;
  unsigned summed = 0;
  for (auto [dim, size] : llvm::enumerate(op.getShape(product.weights))) {
    if (product.isSummed(map.getResult(dim))) {
      product.depth *= size;
      ++summed;
    } else if (!product.mapOf(product.activation).isFunctionOfDim(map.getDimPosition(dim))) {
      product.columns *= size;
    }
  }
  if (summed != op.getNumReductionLoops())
    return std::nullopt;
  auto pad = product.activation->get().getDefiningOp<tensor::PadOp>();
  if (pad && isZero(pad.getConstantPaddingValue()))
    product.pad = pad;
  return product;
}

bool WeightedProduct::isSummed(AffineExpr index) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  return llvm::any_of(loops, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
}

int64_t WeightedProduct::termsAlong(AffineExpr loop) {
  return getStaticLoopSizes(op)[cast<AffineDimExpr>(loop).getPosition()];
}

AffineMap WeightedProduct::overResult(AffineMap map) {
  return map.compose(inverseAndBroadcastProjectedPermutation(op.getIndexingMapsArray().back()));
}

Value WeightedProduct::getUnpadded() { return pad ? pad.getSource() : activation->get(); }

void WeightedProduct::replaceOperands(Sizes &sizes, Value newActivation, Value padding,
                                      Value newWeights, Type sumType) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  Type activationType = getElementTypeOrSelf(newActivation);
  if (pad)
    newActivation =
        tensor::PadOp::create(builder, pad.getLoc(), pad.getType().clone(activationType),
                              newActivation, pad.getMixedLowPad(), pad.getMixedHighPad(), padding);
  activation->set(newActivation);
  weights->set(newWeights);
  Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(sumType));
  Value init = createFill(builder, loc, sizes, sizes.shapeOf(op.getResult(0)), zero, sumType);
  op.setDpsInitOperand(0, init);
  op.getResult(0).setType(cast<TensorType>(init.getType()));

  Block *body = op.getBody();
  body->clear();
  for (auto [element, operand] : llvm::zip_equal(body->getArguments(), op->getOperands()))
    element.setType(getElementTypeOrSelf(operand));
  builder.setInsertionPointToStart(body);
  Value left = extend(builder, op.getMatchingBlockArgument(activation), sumType,
                      activationType.isInteger(8));
  Value right = extend(builder, op.getMatchingBlockArgument(weights), sumType, false);
  Value sum = body->getArgument(2);
  if (isa<FloatType>(sumType))
    sum =
        arith::AddFOp::create(builder, loc, sum, arith::MulFOp::create(builder, loc, left, right));
  else
    sum =
        arith::AddIOp::create(builder, loc, sum, arith::MulIOp::create(builder, loc, left, right));
  linalg::YieldOp::create(builder, loc, sum);
}

IntegerType getActivationType(MLIRContext *context, const Target &target) {
  bool hasByteDot = target.hasFeature("avx512vnni") || target.hasFeature("avxvnni");
  return IntegerType::get(context, hasByteDot ? 8 : 16);
}

Value mapElements(OpBuilder &builder, Location loc, Sizes &sizes, Value tensor, Type elementType,
                  ArrayRef<Input> others, BodyBuilder body) {
  Shape shape = sizes.shapeOf(tensor);
  SmallVector<Input> inputs{{tensor, builder.getMultiDimIdentityMap(shape.size())}};
  llvm::append_range(inputs, others);
  return createElementwise(builder, loc, sizes, shape, elementType, inputs, body).getResult(0);
}

Value createReduction(OpBuilder &builder, Location loc, Sizes &sizes, ArrayRef<Size> loops,
                      AffineMap result, Type elementType, ArrayRef<Input> inputs,
                      BodyBuilder body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Input &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(input.map);
  }
  maps.push_back(result);
  SmallVector<utils::IteratorType> iterators(loops.size(), utils::IteratorType::reduction);
  Shape shape;
  for (unsigned dim = 0; dim < result.getNumResults(); ++dim) {
    iterators[result.getDimPosition(dim)] = utils::IteratorType::parallel;
    shape.push_back(loops[result.getDimPosition(dim)]);
  }
  Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(elementType));
  Value init = createFill(builder, loc, sizes, shape, zero, elementType);
  return GenericOp::create(builder, loc, init.getType(), tensors, init, maps, iterators,
                           [&](OpBuilder &inner, Location, ValueRange elements) {
                             linalg::YieldOp::create(inner, loc, body(inner, elements));
                           })
      .getResult(0);
}

} // namespace mlc
