// ONNX Runtime's Attention and QAttention, which project their own queries, keys and values.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"
#include "frontend/onnx/operators/onnxruntime/fused_attention.h"
#include "frontend/onnx/operators/onnxruntime/fused_products.h"

namespace mlc::importer {
namespace {

enum Input : uint8_t { X, Weights, Bias };

// The columns of the weights that make the queries, the keys or the values.
struct Columns {
  // Of a tensor that has all columns along its last axis, or one number for all.
  [[nodiscard]] Tensor of(Builder &b, const Tensor &tensor) const {
    if (product(tensor.shape) == 1)
      return tensor;
    int64_t last = tensor.rank() - 1;
    return sliceAxis(b, b.withShape(tensor, tensor.shape.with(last, all)), last, first, count);
  }

  Dim first, count, all;
};

// Three products, as in the graph that was fused, so that they run as that would.
Tensors project(const Node &n, llvm::function_ref<Tensor(const Columns &)> multiply) {
  Builder &b = n.b;
  if (n.flag("do_rotary") || n.flag("past_present_share_buffer"))
    refuse("do_rotary and past_present_share_buffer are not supported; export without them");
  expectRank(n[X], 3, "input");
  expectRank(n[Weights], 2, "weights");
  Dim all = n[Weights].shape[1], first = 0;
  Shape widths = n.has("qkv_hidden_sizes") ? n.integers("qkv_hidden_sizes").as<Dim>()
                                           : Shape(3, floorDiv(all, 3));
  widths = widths.map([&](Dim width) { return b.checkedSize(width); });
  b.check(equal(widths[0] + widths[1] + widths[2], all),
          "its queries, keys and values do not take up the {} columns of its weights", {all});
  return widths.first(3).map([&](Dim width) {
    Columns columns{std::exchange(first, first + width), width, all};
    Tensor y = multiply(columns);
    if (n.has(Bias))
      y = add(b, y, columns.of(b, b.withShape(n[Bias], {all})));
    return splitHeads(b, y, n.count("num_heads"));
  });
}

// A past is [2, batch, heads, positions, features], with the keys first.
Results attend(const Node &n, Tensors parts, int64_t mask, int64_t past,
               const std::optional<Tensor> &scoreBias) {
  Builder &b = n.b;
  Element type = parts[0].type;
  if (n.has(past)) {
    expectRank(n[past], 5, "past");
    for (int which : {0, 1})
      parts[1 + which] = concat(
          b, {take(b, b.withShape(n[past], n[past].shape.with(0, 2)), 0, which), parts[1 + which]},
          2);
  }
  Tensor scores = scaledScores(b, parts[0], parts[1], customScale(n));
  if (scoreBias)
    scores = add(b, scores, attentionBias(b, *scoreBias, scores.shape));
  if (n.has(mask))
    scores = add(b, scores, paddingBias(n, n[mask], scores));
  if (n.flag("unidirectional")) {
    Dim queries = scores.shape[2], keys = scores.shape[3];
    scores = add(b, scores, generate(b, scores.type, {queries, keys}, {}, [&](const Point &p) {
                   return biasUnless(p.indices[1] <= p.indices[0] + (keys - queries), scores.type);
                 }));
  }
  Tensor y = weighValues(b, softmaxOver(b, scores, {3}), parts[2]);
  Results results = mergeHeads(b, convert(b, y, type));
  if (n.wants(1))
    results.push_back(stack(b, parts.from(1), 0));
  return results;
}

Results selfAttention(const Node &n) {
  enum : uint8_t { Mask = 3, Past, ScoreBias };
  Tensors parts = project(n, [&](const Columns &columns) {
    return convert(n.b, matmul(n.b, n[X], columns.of(n.b, n[Weights])), n[X].type);
  });
  return attend(n, parts, Mask, Past, n.optional(ScoreBias));
}

Results quantizedSelfAttention(const Node &n) {
  enum : uint8_t { Scale = 3, WeightScale, Mask, Zero, WeightZero, Past };
  Tensors parts = project(n, [&](const Columns &columns) {
    return multiplyQuantized(n, {n[X], n[Scale], n.operand(Zero)},
                             {columns.of(n.b, n[Weights]), columns.of(n.b, n[WeightScale]),
                              n.has(WeightZero) ? columns.of(n.b, n[WeightZero]) : Operand()});
  });
  return attend(n, parts, Mask, Past, std::nullopt);
}

} // namespace

List<Operator> selfAttentionOperators() {
  using S = Signature;
  List<S::Attribute> attributes{{"do_rotary", 0},
                                {"mask_filter_value", -10000.0},
                                {"num_heads", S::RequiredInteger()},
                                {"past_present_share_buffer", 0},
                                {"scale", 0.0},
                                {"unidirectional", 0}};
  S plain{.inputs = {{"input", S::floats()},
                     {"weights", S::floats()},
                     {"bias", S::floats(), S::Optional},
                     {"mask_index", S::only(Element::I32), S::Optional},
                     {"past", S::floats(), S::Optional},
                     {"attention_bias", S::floats(), S::Optional},
                     S::unsupported("past_sequence_length")},
          .outputCount = 2,
          .attributes = attributes + List<S::Attribute>{{"qkv_hidden_sizes", S::Absent::Numbers},
                                                        {"rotary_embedding_dim", 0}}};
  S quantized{.inputs = {{"input", S::bytes("TX")},
                         {"weight", S::bytes("TW")},
                         {"bias", S::floats()},
                         {"input_scale", S::floats()},
                         {"weight_scale", S::floats()},
                         {"mask_index", S::only(Element::I32), S::Optional},
                         {"input_zero_point", S::bytes("TX"), S::Optional},
                         {"weight_zero_point", S::bytes("TW"), S::Optional},
                         {"past", S::floats(), S::Optional}},
              .outputCount = 2,
              .attributes = attributes};
  constexpr llvm::StringLiteral kNote =
      "No mask of rank 4, `do_rotary` or `past_present_share_buffer`.";
  return {foreignOperator(kMicrosoft, "Attention", selfAttention, plain, kNote),
          foreignOperator(kMicrosoft, "QAttention", quantizedSelfAttention, quantized, kNote)};
}

} // namespace mlc::importer
