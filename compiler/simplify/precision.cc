// Runs f32 products with constant weights in bf16 or int8.
#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"
#include "compiler/simplify/activations.h"
#include "compiler/simplify/elements.h"
#include "compiler/simplify/products.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"
#include "compiler/simplify/weights/narrow.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Below these, converting the activation costs more than the narrow product saves.
constexpr int64_t minDepth = 32, minColumns = 16;
// A product into fewer channels is a bottleneck, where each rounding is a large share of all that
// passes. Narrowing MobileNetV2's three takes its cosine from 0.9997 to 0.9983.
constexpr int64_t minBf16Columns = 32;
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
         product.isSummed(indices.back()) && product.termsAlong(indices.back()) % 4 == 0;
}

// Winograd's algorithm in f32 can save more than narrow numbers do, the more so on a large map.
bool suitsWinograd(WeightedProduct &product, int64_t minPixels) {
  SmallVector<int64_t> loops = getStaticLoopSizes(product.op);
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

// Such a product would only pay for widening its weights again.
bool isBoundByArithmetic(WeightedProduct &product) {
  constexpr int64_t manyRows = 96;
  auto type = cast<ShapedType>(product.op.getResult(0).getType());
  return type.hasStaticShape() && type.getNumElements() / product.columns >= manyRows;
}

// Makes a tied embedding's lookups read the narrow weights too, so that the wide ones are not kept.
void redirectLookups(WeightedProduct &product,
                     function_ref<Value(ImplicitLocOpBuilder &, ValueRange indices)> read) {
  for (tensor::ExtractOp lookup : getOnlyOtherLookups(*product.weights)) {
    ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
    lookup.replaceAllUsesWith(read(b, lookup.getIndices()));
    lookup.erase();
  }
}

class Narrower {
public:
  Narrower(func::FuncOp function, const Target &target, bool allowsWinograd)
      : context(function.getContext()), target(target), allowsWinograd(allowsWinograd),
        sizes(function), builder(context) {}

  void useBf16(WeightedProduct &product) {
    bool hasDot = target.hasFeature("avx512bf16");
    if (product.columns < minBf16Columns ||
        (allowsWinograd && suitsWinograd(product, hasDot ? 28 * 28 : 1)) ||
        (!hasDot && isBoundByArithmetic(product)))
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
    Value weights = createWeights(product, type.getShape(), bf16, rounded);
    redirectLookups(product, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
      Value narrow = tensor::ExtractOp::create(b, weights, indices);
      return arith::ExtFOp::create(b, b.getF32Type(), narrow);
    });
    product.replaceOperands(sizes, activation, zero, weights, builder.getF32Type());
  }

  void useInt8(WeightedProduct &product) {
    bool hasDot = getActivationType(context, target).isInteger(8);
    if (product.depth > maxIntegerDepth || (!hasDot && allowsWinograd && suitsWinograd(product, 1)))
      return;
    Location loc = product.op.getLoc();
    builder.setInsertionPoint(product.op);
    if (product.columns >= minVocabulary)
      return useInt8Weights(product);
    // AVX2 multiplies bytes too, but exactly only if each pair of products fits in 16 bits.
    bool needsSmallPairs = !hasDot && target.hasFeature("avx2");
    QuantizedActivation activation(builder, sizes, product,
                                   builder.getIntegerType(hasDot || needsSmallPairs ? 8 : 16));
    auto [weights, scales, sums] = quantizeWeights(product, needsSmallPairs);
    Type f32 = builder.getF32Type();
    product.replaceOperands(sizes, activation.steps, activation.padding, weights,
                            builder.getI32Type());
    appendElementwise(
        product.op, sizes, f32, {activation.scales, scales, sums}, [&](OpBuilder &b, ValueRange x) {
          Value offset = b.createOrFold<arith::MulIOp>(loc, x[3], activation.getZeroPoint(b, x[1]));
          Value sum = b.createOrFold<arith::SubIOp>(loc, x[0], offset);
          Value real = arith::SIToFPOp::create(b, loc, f32, sum);
          return arith::MulFOp::create(b, loc, arith::MulFOp::create(b, loc, real, x[2]), x[1]);
        });
  }

private:
  void useInt8Weights(WeightedProduct &product) {
    Location loc = product.op.getLoc();
    auto [weights, scales, sums] = quantizeWeights(product, /*needsSmallPairs=*/false);
    Type f32 = builder.getF32Type();
    Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(f32));
    product.replaceOperands(sizes, product.getUnpadded(), zero, weights, f32);
    appendElementwise(product.op, sizes, f32, {scales}, [&](OpBuilder &b, ValueRange x) {
      return arith::MulFOp::create(b, loc, x[0], x[1]);
    });
  }

  struct QuantizedBytes {
    ArrayRef<char> steps, scales, sums;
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

  // The weights' steps, and for each channel their worth and their sum.
  std::tuple<Value, Input, Input> quantizeWeights(WeightedProduct &product, bool needsSmallPairs) {
    auto type = cast<RankedTensorType>(product.weights->get().getType());
    AffineMap map = product.mapOf(product.weights);
    std::vector<WeightDim> dims;
    SmallVector<int64_t> channelShape;
    SmallVector<unsigned> channelDims;
    std::optional<unsigned> pairedDim;
    if (needsSmallPairs)
      pairedDim = map.getResultPosition(product.mapOf(product.activation).getResults().back());
    for (auto [dim, size] : llvm::enumerate(type.getShape())) {
      dims.push_back({size, !product.isSummed(map.getResult(dim)), dim == pairedDim});
      if (dims.back().isChannel) {
        channelShape.push_back(size);
        channelDims.push_back(dim);
      }
    }
    ArrayRef<char> source = getBytes(product);
    QuantizedBytes &bytes = quantizedWeights[{source.data(), SmallVector<int64_t>(type.getShape()),
                                              channelDims, pairedDim}];
    if (bytes.steps.empty()) {
      MutableArrayRef<char> steps = allocateWeightBytes(context, type.getNumElements());
      ChannelScales channels =
          quantizeChannels(source.data(), dims, reinterpret_cast<int8_t *>(steps.data()));
      releaseMappedPages(source);
      bytes = {steps, keep(channels.scales), keep(channels.sums)};
    }
    Value steps = createWeights(product, type.getShape(), builder.getI8Type(), bytes.steps);
    Value scales = createWeights(product, channelShape, builder.getF32Type(), bytes.scales);
    redirectLookups(product, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
      auto channel = llvm::map_to_vector(channelDims, [&](unsigned dim) { return indices[dim]; });
      Value step =
          arith::SIToFPOp::create(b, b.getF32Type(), tensor::ExtractOp::create(b, steps, indices));
      return arith::MulFOp::create(b, step, tensor::ExtractOp::create(b, scales, channel));
    });
    AffineMap toChannel = product.overResult(map.getSubMap(channelDims));
    return {steps,
            {scales, toChannel},
            {createWeights(product, channelShape, builder.getI32Type(), bytes.sums), toChannel}};
  }

  // A constant that every user of the product's weights can see.
  Value createWeights(WeightedProduct &product, ArrayRef<int64_t> shape, Type element,
                      ArrayRef<char> bytes) {
    OpBuilder b(context);
    b.setInsertionPointAfterValue(product.weights->get());
    return createConstant(b, product.op.getLoc(), RankedTensorType::get(shape, element), bytes);
  }

  MLIRContext *context;
  const Target &target;
  bool allowsWinograd;
  Sizes sizes;
  OpBuilder builder;
  // Layers may share their weights.
  std::map<std::pair<const char *, size_t>, ArrayRef<char>> roundedWeights;
  std::map<std::tuple<const char *, SmallVector<int64_t>, SmallVector<unsigned>,
                      std::optional<unsigned>>,
           QuantizedBytes>
      quantizedWeights;
};

} // namespace

void narrowProducts(func::FuncOp function, const CompileOptions &options, const Target &target) {
  Narrower narrower(function, target, /*allowsWinograd=*/!options.strictMath);
  for (GenericOp op : collectGenerics(function)) {
    std::optional<WeightedProduct> product = WeightedProduct::match(op, hasWeightBytes);
    if (!product || !isWorthNarrowing(*product))
      continue;
    if (options.precision == Precision::BF16)
      narrower.useBf16(*product);
    else
      narrower.useInt8(*product);
  }
  for (GenericOp op : collectGenerics(function))
    pruneInputs(op);
  eraseDeadOps(function);
}

} // namespace mlc
