// Runs a product of 8-bit tensors on the integers themselves, however the model spelled it: with
// zero points inside the product, or taken away before it, or as floats that were dequantised.
//
//   sum((a - za) * (w - zw)) = sum(a * w) - za * sum(w) - zw * (sum(a) - depth * za)
#include "compiler/simplify/elements.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/layer.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// A scale or a zero point: a scalar from outside, or an element of a tensor.
struct Parameter {
  Value source;
  // Over the factor's dimensions; null for a scalar.
  AffineMap map;
  bool isUnsigned = false;
};

// A factor of the product as (codes - zeroPoint) * scale.
struct QuantizedFactor {
  Input codes;
  bool isUnsigned = false;
  std::optional<Parameter> zeroPoint, scale;
};

// Strips conversions that keep an integer's value, and says whether it was unsigned.
Value stripExtensions(Value value, bool &isUnsigned) {
  while (isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(
      value.getDefiningOp())) {
    bool isNowUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(value.getDefiningOp());
    if (isUnsigned && !isNowUnsigned)
      break;
    isUnsigned = isNowUnsigned;
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

// Reads the body of the elementwise operation that produces a factor.
class FactorMatcher {
public:
  explicit FactorMatcher(GenericOp op)
      : op(op), loops(inversePermutation(op.getIndexingMapsArray().back())) {}

  std::optional<QuantizedFactor> match() {
    Value value = getYielded(op);
    if (auto product = value.getDefiningOp<arith::MulFOp>()) {
      for (unsigned side : {0, 1}) {
        std::optional<QuantizedFactor> factor = matchUnscaled(product->getOperand(side));
        if (factor && (factor->scale = matchParameter(product->getOperand(1 - side))))
          return factor;
      }
    }
    return matchUnscaled(value);
  }

private:
  std::optional<Parameter> matchParameter(Value value) {
    if (std::optional<Input> input = getInputOf(op, value))
      return Parameter{input->tensor, input->map.compose(loops)};
    return value.getParentBlock() == op.getBody() ? std::nullopt : std::optional(Parameter{value});
  }

  std::optional<Parameter> matchZeroPoint(Value value) {
    APFloat real(0.0);
    if (matchPattern(value, m_ConstantFloat(&real))) {
      if (!real.isInteger() || std::abs(real.convertToDouble()) > 255)
        return std::nullopt;
      OpBuilder builder(op);
      return Parameter{arith::ConstantIntOp::create(builder, op.getLoc(),
                                                    std::lround(real.convertToDouble()), 32)};
    }
    bool isUnsigned = false;
    value = stripExtensions(value, isUnsigned);
    std::optional<Parameter> parameter = matchParameter(value);
    if (!parameter || !value.getType().isSignlessInteger() ||
        value.getType().getIntOrFloatBitWidth() > 32)
      return std::nullopt;
    parameter->isUnsigned = isUnsigned;
    return parameter;
  }

  std::optional<QuantizedFactor> matchUnscaled(Value value) {
    QuantizedFactor factor;
    if (auto conversion = value.getDefiningOp<arith::SIToFPOp>();
        conversion && conversion.getIn().getType().isInteger(32))
      value = conversion.getIn();
    if (Operation *shift = value.getDefiningOp();
        isa_and_present<arith::SubIOp, arith::SubFOp>(shift)) {
      factor.zeroPoint = matchZeroPoint(shift->getOperand(1));
      if (!factor.zeroPoint)
        return std::nullopt;
      value = shift->getOperand(0);
    }
    value = stripExtensions(value, factor.isUnsigned);
    std::optional<Input> input = getInputOf(op, value);
    if (!input || !value.getType().isSignlessInteger(8))
      return std::nullopt;
    factor.codes = {input->tensor, input->map.compose(loops)};
    return factor;
  }

  GenericOp op;
  AffineMap loops;
};

std::optional<QuantizedFactor> matchFactor(Value tensor) {
  GenericOp producer = getProducer(tensor);
  if (!isElementwise(producer) || producer.getNumLoops() == 0 || !isPure(producer))
    return std::nullopt;
  return FactorMatcher(producer).match();
}

// Moves what linalg's quantised operations do to each factor into operations of their own.
void separateFactors(GenericOp op, Sizes &sizes) {
  Operation *sum = getCombiner(op);
  if (!isa_and_present<arith::AddIOp>(sum) || op.getNumDpsInputs() != 2 ||
      !sum->getResult(0).getType().isInteger(32) ||
      isConstant(op->getOperand(0)) == isConstant(op->getOperand(1)))
    return;
  auto product = sum->getOperand(sum->getOperand(0) == op.getBody()->getArgument(2))
                     .getDefiningOp<arith::MulIOp>();
  if (!product)
    return;
  std::array<SmallVector<Operation *>, 2> chains;
  for (Value factor : product.getOperands()) {
    SmallVector<Operation *> chain;
    for (; isa_and_present<arith::SubIOp, arith::ExtSIOp, arith::ExtUIOp>(factor.getDefiningOp());
         factor = chain.back()->getOperand(0)) {
      chain.push_back(factor.getDefiningOp());
      if (chain.back()->getNumOperands() == 2 &&
          chain.back()->getOperand(1).getParentBlock() == op.getBody())
        return;
    }
    OpOperand *input = getOperandOf(op, factor);
    if (!input || !factor.getType().isInteger(8) ||
        !op.getMatchingIndexingMap(input).getNumResults())
      return;
    chains[input->getOperandNumber()] = chain;
  }
  // A depthwise convolution stays as it is.
  bool isLeftWeight = isConstant(op->getOperand(0));
  if (chains[0].empty() || chains[1].empty() ||
      getUnusedDimsBitVector(op.getIndexingMapsArray()[isLeftWeight]).none())
    return;
  OpBuilder builder(op);
  for (auto [input, chain] : llvm::zip_equal(op.getDpsInputOperands(), chains)) {
    BlockArgument element = op.getMatchingBlockArgument(input);
    input->set(mapElements(builder, op.getLoc(), sizes, input->get(), product.getType(), {},
                           [&](OpBuilder &b, ValueRange x) {
                             IRMapping mapping;
                             mapping.map(element, x[0]);
                             for (Operation *inner : llvm::reverse(chain))
                               b.clone(*inner, mapping);
                             return mapping.lookup(chain.front()->getResult(0));
                           }));
    element.setType(product.getType());
    chain.front()->getResult(0).replaceAllUsesWith(element);
  }
  eraseDeadOps(op);
}

class IntegerProduct {
public:
  IntegerProduct(const Layer &product, QuantizedFactor activation, QuantizedFactor weights,
                 Sizes &sizes)
      : product(product), activation(activation), weights(weights), sizes(sizes),
        builder(product.op), loc(product.op.getLoc()), i32(builder.getI32Type()) {}

  // Whether the parameters can leave the sum, and padding can be the zero point.
  bool isPossible() {
    auto isOutside = [&](const std::optional<Parameter> &parameter, const Factor &factor) {
      return !parameter || !parameter->map ||
             llvm::none_of(parameter->map.compose(factor.map()).getResults(),
                           [&](AffineExpr index) { return product.isSummed(index); });
    };
    auto isUniform = [](const std::optional<Parameter> &parameter) {
      return !parameter || !parameter->map || parameter->map.getNumResults() == 0;
    };
    // A wider zero point might not fit the padding, or keep a sum of floats within 32 bits.
    auto isByte = [](const QuantizedFactor &factor) {
      if (!factor.zeroPoint)
        return true;
      if (std::optional<int64_t> value = getConstantIntValue(factor.zeroPoint->source);
          value && !getElementTypeOrSelf(factor.zeroPoint->source).isInteger(8))
        return factor.isUnsigned ? llvm::isUInt<8>(*value) : llvm::isInt<8>(*value);
      return getElementTypeOrSelf(factor.zeroPoint->source).isInteger(8) &&
             factor.zeroPoint->isUnsigned == factor.isUnsigned;
    };
    Type type = getElementTypeOrSelf(product.op.getResult(0));
    if (product.pad &&
        !(isUniform(activation.zeroPoint) && isUniform(activation.scale) && isByte(activation)))
      return false;
    return (type.isInteger(32) ||
            (type.isF32() && product.count(product.depth()) <= maxFloatDepth &&
             isByte(activation) && isByte(weights))) &&
           isOutside(activation.zeroPoint, product.left) &&
           isOutside(activation.scale, product.left) &&
           isOutside(weights.zeroPoint, product.right) && isOutside(weights.scale, product.right);
  }

  void rewrite() {
    Type type = getElementTypeOrSelf(product.op.getResult(0));
    // The normal form has unsigned activations and signed weights.
    int64_t activationShift = activation.isUnsigned ? 0 : 128;
    int64_t weightShift = weights.isUnsigned ? -128 : 0;
    Value newActivation = convert(product.getUnpadded(), activation, activationShift);
    Value newWeights = convert(product.right.tensor(), weights, weightShift);
    Value padding;
    if (product.pad) {
      std::optional<Parameter> point = activation.zeroPoint;
      Value scalar = point ? point->source : nullptr;
      if (point && point->map)
        scalar = tensor::ExtractOp::create(builder, loc, scalar, ValueRange());
      padding = builder.createOrFold<arith::TruncIOp>(
          loc, builder.getI8Type(), shifted(builder, scalar, point, activationShift));
    }
    product.replaceOperands(sizes, newActivation, padding, newWeights, i32);

    Value weightSums = sumWeights();
    GenericOp epilogue = appendElementwise(product.op, sizes, type, {},
                                           [](OpBuilder &, ValueRange x) { return x[0]; });
    auto b = OpBuilder::atBlockTerminator(epilogue.getBody());
    auto read = [&](const std::optional<Parameter> &parameter, const Factor &factor) -> Value {
      if (!parameter || !parameter->map)
        return parameter ? parameter->source : nullptr;
      return addInput(epilogue, parameter->source,
                      product.overResult(parameter->map.compose(factor.map())));
    };
    auto subtractProduct = [&](Value from, Value left, Value right) {
      return b.createOrFold<arith::SubIOp>(loc, from,
                                           b.createOrFold<arith::MulIOp>(loc, left, right));
    };
    Value za =
        shifted(b, read(activation.zeroPoint, product.left), activation.zeroPoint, activationShift);
    Value zw = shifted(b, read(weights.zeroPoint, product.right), weights.zeroPoint, weightShift);
    Value sum = subtractProduct(
        getYielded(epilogue), za,
        addInput(epilogue, weightSums, product.overResult(getParallelPart(product.right))));
    if (!matchPattern(zw, m_Zero())) {
      Input rows = sumActivations();
      Value depth = arith::ConstantIntOp::create(b, loc, i32, product.count(product.depth()));
      sum = subtractProduct(sum, zw,
                            subtractProduct(addInput(epilogue, rows.tensor, rows.map), za, depth));
    }
    if (type.isF32())
      sum = arith::SIToFPOp::create(b, loc, type, sum);
    for (Value scale : {read(weights.scale, product.right), read(activation.scale, product.left)})
      if (scale)
        sum = arith::MulFOp::create(b, loc, sum, scale);
    epilogue.getBody()->getTerminator()->setOperand(0, sum);
    pruneInputs(epilogue);
  }

private:
  static constexpr int64_t maxFloatDepth = 1 << 15;

  Value widen(OpBuilder &b, Value value, bool isUnsigned) {
    return convertScalarToDtype(b, loc, value, i32, isUnsigned);
  }

  // A zero point, or the lack of one, as an i32 after its codes were moved by `shift`.
  Value shifted(OpBuilder &b, Value value, const std::optional<Parameter> &zeroPoint,
                int64_t shift) {
    APInt constant;
    if (!zeroPoint || matchPattern(value, m_ConstantInt(&constant))) {
      if (zeroPoint)
        shift += zeroPoint->isUnsigned ? static_cast<int64_t>(constant.getZExtValue())
                                       : constant.getSExtValue();
      return arith::ConstantOp::create(b, loc, b.getI32IntegerAttr(static_cast<int32_t>(shift)));
    }
    return b.createOrFold<arith::AddIOp>(loc, widen(b, value, zeroPoint->isUnsigned),
                                         arith::ConstantIntOp::create(b, loc, i32, shift));
  }

  // The codes of `factor`, which `tensor` is made from, moved by `shift`.
  Value convert(Value tensor, const QuantizedFactor &factor, int64_t shift) {
    return createElementwise(
               builder, loc, sizes, sizes.shapeOf(tensor), builder.getI8Type(), factor.codes,
               [&](OpBuilder &b, ValueRange x) -> Value {
                 if (shift == 0)
                   return x[0];
                 Value sign = arith::ConstantIntOp::create(b, loc, x[0].getType(), INT8_MIN);
                 return arith::XOrIOp::create(b, loc, x[0], sign);
               })
        .getResult(0);
  }

  AffineMap getParallelPart(const Factor &factor) {
    AffineMap map = factor.map();
    return AffineMap::get(
        map.getNumDims(), 0,
        llvm::filter_to_vector(map.getResults(),
                               [&](AffineExpr index) { return !product.isSummed(index); }),
        builder.getContext());
  }

  // Sums a factor over the reduction, on the loops that it uses. A window needs a tensor of its
  // size to give its loops theirs.
  Value sumFactor(const Factor &factor, AffineMap result, bool isUnsigned) {
    AffineMap map = factor.map();
    SmallVector<unsigned> summed;
    product.op.getReductionDims(summed);
    AffineMap window =
        AffineMap::getMultiDimMapWithTargets(map.getNumDims(), summed, builder.getContext());
    llvm::SmallBitVector unused = getUnusedDimsBitVector({map, window});
    Shape allLoops = getLoopSizes(product.op, sizes), loops;
    for (auto [loop, size] : llvm::enumerate(allLoops))
      if (!unused[loop])
        loops.push_back(size);
    Shape windowShape = llvm::map_to_vector(summed, [&](unsigned loop) { return allLoops[loop]; });
    Value sum = createReduction(
        builder, loc, sizes, loops, compressDims(result, unused), i32,
        {{factor.tensor(), compressDims(map, unused)},
         {createEmpty(builder, loc, sizes, windowShape, i32), compressDims(window, unused)}},
        [&](OpBuilder &b, ValueRange x) {
          return arith::AddIOp::create(b, loc, x[2], widen(b, x[0], isUnsigned));
        });
    pruneInputs(getProducer(sum));
    return sum;
  }

  Value sumWeights() { return sumFactor(product.right, getParallelPart(product.right), false); }

  Input sumActivations() {
    AffineMap result = product.op.getIndexingMapsArray().back();
    auto used = llvm::filter_to_vector(result.getResults(), [&](AffineExpr loop) {
      return product.left.map().isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition());
    });
    AffineMap rows = AffineMap::get(result.getNumDims(), 0, used, builder.getContext());
    return {sumFactor(product.left, rows, true), product.overResult(rows)};
  }

  Layer product;
  QuantizedFactor activation, weights;
  Sizes &sizes;
  OpBuilder builder;
  Location loc;
  Type i32;
};

} // namespace

void useIntegerProducts(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function))
    separateFactors(op, sizes);
  DenseSet<Value> constants = findConstantTensors(function);
  for (GenericOp op : collectGenerics(function)) {
    std::optional<Layer> product =
        Layer::match(op, [&](Value value) { return constants.contains(value); });
    if (!product || product->count(product->columns()) == 1)
      continue;
    // An odd number of terms, as a stem has, suits no dot instruction, and f32 multiplies faster.
    if (product->count(product->depth()) % 2 != 0 && getElementTypeOrSelf(op.getResult(0)).isF32())
      continue;
    std::optional<QuantizedFactor> activation = matchFactor(product->getUnpadded());
    std::optional<QuantizedFactor> weights = matchFactor(product->right.tensor());
    if (!activation || !weights)
      continue;
    IntegerProduct integers(*product, *activation, *weights, sizes);
    if (integers.isPossible())
      integers.rewrite();
  }
  eraseDeadOps(function);
}

} // namespace mlc
