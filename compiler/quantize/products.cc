// Runs f32 products with constant weights in bf16 or int8.
#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"
#include "compiler/plan/plan.h"
#include "compiler/quantize/activations.h"
#include "compiler/quantize/steps.h"
#include "compiler/quantize/weights.h"
#include "compiler/support/invariant.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

namespace {

// A tied embedding's lookups read the narrow weight too, so that the wide one is not kept.
class Narrower {
public:
  Narrower(const Layer &layer, Sizes &sizes, WeightNarrower &weights)
      : layer(layer), sizes(sizes), weights(weights), builder(layer.op), loc(layer.op.getLoc()),
        shape(layer.op.getShape(layer.right.operand)), f32(builder.getF32Type()) {}

  void useBf16(bool roundsActivation) {
    Type bf16 = builder.getBF16Type();
    Value activation = layer.getUnpadded();
    if (roundsActivation)
      activation =
          mapElements(builder, loc, sizes, activation, bf16, {}, [&](OpBuilder &b, ValueRange x) {
            return arith::TruncFOp::create(b, loc, bf16, x[0]);
          });
    Value rounded = createWeight(shape, bf16, weights.toBf16(getStoredBytes(layer.right.tensor())));
    redirectLookups(*layer.right.operand, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
      Value narrow = tensor::ExtractOp::create(b, rounded, indices);
      return arith::ExtFOp::create(b, f32, narrow);
    });
    layer.replaceOperands(sizes, activation, zeroOf(getElementTypeOrSelf(activation)), rounded,
                          f32);
  }

  // sum(a * w) = (sum(a's code * w's code) - a's zero point * sum(w's code)) * both scales
  void useInt8(const DotInstruction &dot) {
    QuantizedActivation activation(
        builder, sizes, layer,
        builder.getIntegerType(dot.left == DotInstruction::Number::I16 ? 16 : 8));
    QuantizedWeight weight = quantizeWeight(dot.saturatesPairs);
    layer.replaceOperands(sizes, activation.codes, activation.padding, weight.codes,
                          builder.getI32Type());
    SmallVector<Input> inputs = {activation.scales, weight.scales, weight.sums};
    if (activation.zeroPoints)
      inputs.push_back(*activation.zeroPoints);
    appendElementwise(layer.op, sizes, f32, inputs, [&](OpBuilder &b, ValueRange x) {
      Value sum = x[0], rowScale = x[1], columnScale = x[2], columnSum = x[3];
      Value zeroPoint = activation.zeroPoints
                            ? x[4]
                            : arith::ConstantIntOp::create(b, loc, activation.fixedZeroPoint, 32);
      sum = b.createOrFold<arith::SubIOp>(loc, sum,
                                          b.createOrFold<arith::MulIOp>(loc, columnSum, zeroPoint));
      Value real = arith::SIToFPOp::create(b, loc, f32, sum);
      return arith::MulFOp::create(b, loc, arith::MulFOp::create(b, loc, real, columnScale),
                                   rowScale);
    });
  }

  void useInt8Weights() {
    QuantizedWeight weight = quantizeWeight(/*needsSmallPairs=*/false);
    layer.replaceOperands(sizes, layer.getUnpadded(), zeroOf(f32), weight.codes, f32);
    appendElementwise(layer.op, sizes, f32, weight.scales, [&](OpBuilder &b, ValueRange x) {
      return arith::MulFOp::create(b, loc, x[0], x[1]);
    });
  }

private:
  // The maps are over the product's result.
  struct QuantizedWeight {
    Value codes;
    Input scales, sums;
  };

  Value zeroOf(Type type) {
    return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
  }

  QuantizedWeight quantizeWeight(bool needsSmallPairs) {
    AffineMap map = layer.right.map();
    unsigned innermost = layer.depth().back();
    std::vector<WeightDim> dims;
    SmallVector<int64_t> channelShape;
    SmallVector<unsigned> channelDims;
    for (auto [dim, size] : llvm::enumerate(shape)) {
      dims.push_back({.size = size,
                      .isChannel = !layer.isSummed(map.getResult(dim)),
                      .isPaired = needsSmallPairs && map.getDimPosition(dim) == innermost});
      if (dims.back().isChannel) {
        channelShape.push_back(size);
        channelDims.push_back(dim);
      }
    }
    WeightNarrower::Quantized bytes = weights.toInt8(getStoredBytes(layer.right.tensor()), dims);
    Value codes = createWeight(shape, builder.getI8Type(), bytes.codes);
    Value scales = createWeight(channelShape, f32, bytes.scales);
    Value sums = createWeight(channelShape, builder.getI32Type(), bytes.sums);
    redirectLookups(*layer.right.operand, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
      auto channel = llvm::map_to_vector(channelDims, [&](unsigned dim) { return indices[dim]; });
      Value code = arith::SIToFPOp::create(b, f32, tensor::ExtractOp::create(b, codes, indices));
      return arith::MulFOp::create(b, code, tensor::ExtractOp::create(b, scales, channel));
    });
    AffineMap toChannel = layer.overResult(map.getSubMap(channelDims));
    return {codes, {scales, toChannel}, {sums, toChannel}};
  }

  // A constant that every user of the layer's weight can see.
  Value createWeight(ArrayRef<int64_t> dims, Type element, ArrayRef<char> bytes) {
    OpBuilder b(builder.getContext());
    b.setInsertionPointAfterValue(layer.right.tensor());
    return createConstant(b, loc, RankedTensorType::get(dims, element), bytes);
  }

  Layer layer;
  Sizes &sizes;
  WeightNarrower &weights;
  OpBuilder builder;
  Location loc;
  ArrayRef<int64_t> shape;
  Type f32;
};

} // namespace

void narrowProducts(func::FuncOp function, const Machine &machine) {
  Sizes sizes(function);
  WeightNarrower weights(function.getContext());
  for (linalg::GenericOp op : collectGenerics(function)) {
    std::optional<Plan> plan = Plan::of(op);
    if (!plan)
      continue;
    auto narrower = [&] {
      return Narrower(expect(Layer::match(op, isStoredConstant), "only layers are narrowed"), sizes,
                      weights);
    };
    switch (plan->numbers) {
    case Numbers::AsWritten:
    case Numbers::Widened:
    case Numbers::Signed:
    case Numbers::Blocks:
      break;
    case Numbers::Bf16Weights:
      narrower().useBf16(/*roundsActivation=*/false);
      break;
    case Numbers::Bf16:
      narrower().useBf16(/*roundsActivation=*/true);
      break;
    case Numbers::Int8Weights:
      narrower().useInt8Weights();
      break;
    case Numbers::Int8:
      narrower().useInt8(*plan->findDot(machine));
      break;
    }
  }
  weights.finish();
  eraseDeadOps(function);
}

} // namespace mlc
