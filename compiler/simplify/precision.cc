// Runs f32 products with constant weights in bf16 or int8.
#include "compiler/constants/constants.h"
#include "compiler/simplify/elements.h"
#include "compiler/simplify/products.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"
#include "compiler/simplify/weights/narrow.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Below these, converting the activation costs more than the narrow product saves.
constexpr int64_t minDepth = 32, minColumns = 16;
// A product this wide scores a vocabulary. A few huge activations leave its others no steps, and it
// is bound by the bytes of its weights anyway, so only those are narrowed.
constexpr int64_t minVocabulary = 1 << 14;
// Beyond this, a sum of bytes could overflow.
constexpr int64_t maxIntegerDepth = 1 << 16;

bool hasWeightBytes(Value value) {
  std::optional<ConstantData> data = getConstantData(stripReshapes(value));
  return data && !data->isSplat;
}

// Dot products take up to four neighbouring terms, which a stem's three channels do not give.
bool isWorthNarrowing(WeightedProduct &product) {
  ArrayRef<AffineExpr> indices = product.mapOf(product.activation).getResults();
  return getElementTypeOrSelf(product.op.getResult(0)).isF32() && product.depth >= minDepth &&
         product.columns >= minColumns && !indices.empty() && isa<AffineDimExpr>(indices.back()) &&
         product.isSummed(indices.back()) &&
         product.op.getShape(product.activation).back() % 4 == 0;
}

// Winograd's algorithm in f32 can save more than narrow numbers do, the more so on a large map.
bool suitsWinograd(WeightedProduct &product, int64_t minPixels) {
  SmallVector<int64_t> loops = product.op.getStaticLoopRanges();
  int64_t pixels = 1, windows = 0;
  for (AffineExpr index : product.mapOf(product.activation).getResults()) {
    auto sum = dyn_cast<AffineBinaryOpExpr>(index);
    if (!sum)
      continue;
    for (AffineExpr term : {sum.getLHS(), sum.getRHS()}) {
      auto loop = dyn_cast<AffineDimExpr>(term);
      int64_t size = loop ? loops[loop.getPosition()] : 0;
      if (!loop || (product.isSummed(loop) && size != 3))
        return false;
      if (!product.isSummed(loop))
        pixels *= ShapedType::isDynamic(size) ? minPixels : size;
    }
    ++windows;
  }
  return windows == 2 && pixels >= minPixels;
}

// Whether no element is below zero. NaN may be among them.
bool isNonNegative(GenericOp op, Value value);

bool isNonNegative(Value tensor) {
  if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>())
    return llvm::all_of(concat.getInputs(), [](Value part) { return isNonNegative(part); });
  GenericOp producer = getProducer(tensor);
  return isElementwise(producer) && isNonNegative(producer, getYielded(producer));
}

bool isNonNegative(GenericOp op, Value value) {
  APFloat constant(0.0);
  if (matchPattern(value, m_ConstantFloat(&constant)))
    return !constant.isNegative();
  Operation *definition = value.getDefiningOp();
  auto holds = [&](Value operand) { return isNonNegative(op, operand); };
  if (isa_and_present<arith::MaximumFOp>(definition))
    return llvm::any_of(definition->getOperands(), holds);
  if (isa_and_present<arith::MinimumFOp, arith::MinNumFOp>(definition))
    return llvm::all_of(definition->getOperands(), holds);
  auto select = dyn_cast_if_present<arith::SelectOp>(definition);
  auto compare = select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!compare)
    return false;
  // A maximum spelled as a comparison keeps its left side only where that is the greater.
  using enum arith::CmpFPredicate;
  auto holdsWhen = [&](Value chosen, ArrayRef<arith::CmpFPredicate> predicates) {
    bool isBounded =
        chosen == compare.getLhs() && llvm::is_contained(predicates, compare.getPredicate());
    return (isBounded && holds(compare.getRhs())) || holds(chosen);
  };
  return holdsWhen(select.getTrueValue(), {OGT, OGE, UGT, UGE}) &&
         holdsWhen(select.getFalseValue(), {OLT, OLE, ULT, ULE});
}

class Narrower {
public:
  Narrower(func::FuncOp function, const Target &target)
      : context(function.getContext()), target(target), sizes(function), builder(context) {}

  void useBf16(WeightedProduct &product) {
    bool hasDot = target.hasFeature("avx512bf16");
    if (suitsWinograd(product, hasDot ? 28 * 28 : 1))
      return;
    Location loc = product.op.getLoc();
    builder.setInsertionPoint(product.op);
    Type bf16 = builder.getBF16Type();
    auto type = cast<RankedTensorType>(product.weights->get().getType());
    ArrayRef<char> source = getBytes(product);
    ArrayRef<char> &rounded = roundedWeights[{source.data(), source.size()}];
    if (rounded.empty()) {
      MutableArrayRef<char> bytes = allocateWeightBytes(context, source.size() / 2);
      roundToBf16(source.data(), {reinterpret_cast<uint16_t *>(bytes.data()), bytes.size() / 2});
      releaseMappedPages(source);
      rounded = bytes;
    }
    // Without the instruction, the gain is in reading half as many bytes of weights.
    Value activation = product.getUnpadded();
    if (hasDot)
      activation =
          mapElements(builder, loc, sizes, activation, bf16, {}, [&](OpBuilder &b, ValueRange x) {
            return arith::TruncFOp::create(b, loc, bf16, x[0]);
          });
    Value zero = arith::ConstantOp::create(builder, loc,
                                           builder.getZeroAttr(getElementTypeOrSelf(activation)));
    product.replaceOperands(sizes, activation, zero,
                            createConstant(builder, loc, type.clone(bf16), rounded),
                            builder.getF32Type());
  }

  void useInt8(WeightedProduct &product) {
    bool hasDot = getActivationType(context, target).isInteger(8);
    if (product.depth > maxIntegerDepth || (!hasDot && suitsWinograd(product, 1)))
      return;
    Location loc = product.op.getLoc();
    builder.setInsertionPoint(product.op);
    if (product.columns >= minVocabulary)
      return useInt8Weights(product);
    Value activation = product.getUnpadded();
    // Signed activations are stored 128 higher. The others can use all 255 steps.
    int64_t zeroPoint = isNonNegative(activation) ? 0 : 128;

    // Each row has a scale; all that one sum may mix is one row.
    AffineMap read = product.mapOf(product.activation);
    SmallVector<unsigned> rowDims;
    for (auto [dim, index] : llvm::enumerate(read.getResults()))
      if (!product.isSummed(index) &&
          sizes.of(activation, dim) == sizes.of(product.activation->get(), dim))
        rowDims.push_back(dim);
    AffineMap toRow = AffineMap::getMultiDimMapWithTargets(read.getNumResults(), rowDims, context);
    Value step = findStep(loc, activation, rowDims, zeroPoint ? 127 : 255);
    Value steps = quantize(loc, activation, {step, toRow}, zeroPoint);

    auto [weights, scales, sums] = quantizeWeights(product);
    Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
    Value padding = arith::ConstantIntOp::create(
        builder, loc, getElementTypeOrSelf(steps),
        getElementTypeOrSelf(steps).isInteger(8) ? -zeroPoint : zeroPoint);
    product.replaceOperands(sizes, steps, padding, weights, i32);
    appendElementwise(
        product.op, sizes, f32, {{step, product.overResult(toRow.compose(read))}, scales, sums},
        [&](OpBuilder &b, ValueRange x) {
          Value sum = x[0];
          if (zeroPoint != 0)
            sum = arith::SubIOp::create(b, loc, sum, x[3]);
          Value real = arith::SIToFPOp::create(b, loc, f32, sum);
          return arith::MulFOp::create(b, loc, arith::MulFOp::create(b, loc, real, x[2]), x[1]);
        });
  }

private:
  void useInt8Weights(WeightedProduct &product) {
    Location loc = product.op.getLoc();
    auto [weights, scales, sums] = quantizeWeights(product);
    Type f32 = builder.getF32Type();
    product.replaceOperands(sizes, product.getUnpadded(), createF32(builder, loc, 0), weights, f32);
    appendElementwise(product.op, sizes, f32, {scales}, [&](OpBuilder &b, ValueRange x) {
      return arith::MulFOp::create(b, loc, x[0], x[1]);
    });
  }

  struct QuantizedBytes {
    ArrayRef<char> steps, scales, offsets;
  };

  static ArrayRef<char> getBytes(WeightedProduct &product) {
    return getConstantData(stripReshapes(product.weights->get())).value_or(ConstantData{}).bytes;
  }

  template <typename T>
  ArrayRef<char> keep(const std::vector<T> &values) {
    MutableArrayRef<char> bytes = allocateWeightBytes(context, values.size() * sizeof(T));
    std::memcpy(bytes.data(), values.data(), bytes.size());
    return bytes;
  }

  // The weights' steps, and for each channel their worth and 128 times their sum.
  std::tuple<Value, Input, Input> quantizeWeights(WeightedProduct &product) {
    auto type = cast<RankedTensorType>(product.weights->get().getType());
    AffineMap map = product.mapOf(product.weights);
    std::vector<WeightDim> dims;
    SmallVector<int64_t> channelShape;
    SmallVector<unsigned> channelDims;
    for (auto [dim, size] : llvm::enumerate(type.getShape())) {
      dims.push_back({size, !product.isSummed(map.getResult(dim))});
      if (dims.back().isChannel) {
        channelShape.push_back(size);
        channelDims.push_back(dim);
      }
    }
    ArrayRef<char> source = getBytes(product);
    QuantizedBytes &bytes =
        quantizedWeights[{source.data(), SmallVector<int64_t>(type.getShape()), channelDims}];
    if (bytes.steps.empty()) {
      MutableArrayRef<char> steps = allocateWeightBytes(context, type.getNumElements());
      ChannelScales channels =
          quantizeChannels(source.data(), dims, reinterpret_cast<int8_t *>(steps.data()));
      releaseMappedPages(source);
      for (int32_t &sum : channels.sums)
        sum *= 128;
      bytes = {steps, keep(channels.scales), keep(channels.sums)};
    }
    auto constant = [&](ArrayRef<int64_t> shape, Type element, ArrayRef<char> data) {
      return createConstant(builder, product.op.getLoc(), RankedTensorType::get(shape, element),
                            data);
    };
    AffineMap toChannel = product.overResult(map.getSubMap(channelDims));
    return {constant(type.getShape(), builder.getI8Type(), bytes.steps),
            {constant(channelShape, builder.getF32Type(), bytes.scales), toChannel},
            {constant(channelShape, builder.getI32Type(), bytes.offsets), toChannel}};
  }

  Value createF32(OpBuilder &b, Location loc, float value) {
    return arith::ConstantOp::create(b, loc, builder.getF32FloatAttr(value));
  }

  // The bits of the largest magnitude along the dimensions that are not `kept`. As integers they
  // order like the magnitudes, with NaN last, and take one instruction to compare.
  Value findLargest(Location loc, Value tensor, ArrayRef<unsigned> kept) {
    Shape shape = sizes.shapeOf(tensor);
    Type i32 = builder.getI32Type();
    Input input{tensor, builder.getMultiDimIdentityMap(shape.size())};
    return createReduction(builder, loc, sizes, shape, input.map.getSubMap(kept), i32, input,
                           [&](OpBuilder &b, ValueRange x) {
                             Value bits = arith::AndIOp::create(
                                 b, loc, arith::BitcastOp::create(b, loc, i32, x[0]),
                                 arith::ConstantIntOp::create(b, loc, i32, INT32_MAX));
                             return arith::MaxSIOp::create(b, loc, bits, x[1]);
                           });
  }

  // For each row, what one of `count` steps up to its largest magnitude is worth.
  Value findStep(Location loc, Value tensor, ArrayRef<unsigned> rowDims, float count) {
    Value largest = findLargest(loc, tensor, rowDims);
    Type f32 = builder.getF32Type();
    return mapElements(builder, loc, sizes, largest, f32, {}, [&](OpBuilder &b, ValueRange x) {
      Value top = arith::BitcastOp::create(b, loc, f32, x[0]);
      top = arith::MaximumFOp::create(b, loc, top, createF32(b, loc, 0x1p-100F));
      return arith::MulFOp::create(b, loc, top, createF32(b, loc, 1 / count));
    });
  }

  Value quantize(Location loc, Value tensor, Input step, int64_t zeroPoint) {
    Type f32 = builder.getF32Type(), type = getActivationType(context, target);
    step.tensor =
        mapElements(builder, loc, sizes, step.tensor, f32, {}, [&](OpBuilder &b, ValueRange x) {
          return arith::DivFOp::create(b, loc, createF32(b, loc, 1), x[0]);
        });
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, and is defined for NaN too.
    return mapElements(builder, loc, sizes, tensor, type, step, [&](OpBuilder &b, ValueRange x) {
      Value shifted =
          arith::AddFOp::create(b, loc, arith::MulFOp::create(b, loc, x[0], x[1]),
                                createF32(b, loc, 0x1.8p23F + static_cast<float>(zeroPoint)));
      return arith::TruncIOp::create(b, loc, type,
                                     arith::BitcastOp::create(b, loc, b.getI32Type(), shifted));
    });
  }

  MLIRContext *context;
  const Target &target;
  Sizes sizes;
  OpBuilder builder;
  // Layers may share their weights.
  std::map<std::pair<const char *, size_t>, ArrayRef<char>> roundedWeights;
  std::map<std::tuple<const char *, SmallVector<int64_t>, SmallVector<unsigned>>, QuantizedBytes>
      quantizedWeights;
};

} // namespace

void narrowProducts(func::FuncOp function, Precision precision, const Target &target) {
  Narrower narrower(function, target);
  for (GenericOp op : collectGenerics(function)) {
    std::optional<WeightedProduct> product = WeightedProduct::match(op, hasWeightBytes);
    if (!product || !isWorthNarrowing(*product))
      continue;
    if (precision == Precision::BF16)
      narrower.useBf16(*product);
    else
      narrower.useInt8(*product);
  }
  for (GenericOp op : collectGenerics(function))
    pruneInputs(op);
  eraseDeadOps(function);
}

} // namespace mlc
