#include "compiler/simplify/layer.h"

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

std::optional<Layer> Layer::match(GenericOp op, function_ref<bool(Value)> isWeight) {
  std::optional<Product> product = Product::match(op);
  if (!product || !product->isPlain() || !product->startsAtZero())
    return std::nullopt;
  std::optional<MatrixProduct> matrices = product->withWeight(isWeight);
  if (!matrices)
    return std::nullopt;
  auto pad = matrices->left.tensor().getDefiningOp<tensor::PadOp>();
  return Layer{*matrices, pad && isZero(pad.getConstantPaddingValue()) ? pad : nullptr};
}

AffineMap Layer::overResult(AffineMap map) const {
  return map.compose(inverseAndBroadcastProjectedPermutation(resultMap()));
}

Value Layer::getUnpadded() { return pad ? pad.getSource() : left.tensor(); }

void Layer::replaceOperands(Sizes &sizes, Value newActivation, Value padding, Value newWeights,
                            Type sumType) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  Type activationType = getElementTypeOrSelf(newActivation);
  if (pad)
    newActivation =
        tensor::PadOp::create(builder, pad.getLoc(), pad.getType().clone(activationType),
                              newActivation, pad.getMixedLowPad(), pad.getMixedHighPad(), padding);
  left.operand->set(newActivation);
  right.operand->set(newWeights);
  Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(sumType));
  Value init = createFill(builder, loc, sizes, sizes.shapeOf(op.getResult(0)), zero, sumType);
  op.setDpsInitOperand(0, init);
  op.getResult(0).setType(cast<TensorType>(init.getType()));

  Block *body = op.getBody();
  body->clear();
  for (auto [element, operand] : llvm::zip_equal(body->getArguments(), op->getOperands()))
    element.setType(getElementTypeOrSelf(operand));
  builder.setInsertionPointToStart(body);
  Value x = extend(builder, op.getMatchingBlockArgument(left.operand), sumType,
                   activationType.isInteger(8));
  Value y = extend(builder, op.getMatchingBlockArgument(right.operand), sumType, false);
  Value sum = body->getArgument(2);
  if (isa<FloatType>(sumType))
    sum = arith::AddFOp::create(builder, loc, sum, arith::MulFOp::create(builder, loc, x, y));
  else
    sum = arith::AddIOp::create(builder, loc, sum, arith::MulIOp::create(builder, loc, x, y));
  linalg::YieldOp::create(builder, loc, sum);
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
