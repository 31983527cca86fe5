// ONNX Runtime's MultiHeadAttention and RotaryEmbedding.
#include "frontend/onnx/operators/onnxruntime/fused_attention.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"
#include "frontend/onnx/operators/rotary.h"

namespace mlc::importer {
namespace {

enum Input : uint8_t { Queries, Keys, Values, Bias, Mask, ScoreBias, PastKeys, PastValues };

// Q, K or V by head, with its part of the bias. K and V of rank 4 have had theirs.
Tensor projected(const Node &n, Input input) {
  Builder &b = n.b;
  Tensor x = n[input];
  int64_t heads = n.count("num_heads");
  if (x.rank() == 4)
    return b.withShape(x, x.shape.with(0, n[Queries].shape[0]).with(1, heads));
  x = b.withShape(x, x.shape.with(0, n[Queries].shape[0]));
  if (n.has(Bias)) {
    Dim width = n[Queries].shape[2];
    Dim valueWidth = n[Values].rank() == 3 ? n[Values].shape[2] : n[Values].shape[3] * heads;
    Tensor bias = b.withShape(n[Bias], {2 * width + valueWidth});
    Tensor part =
        sliceAxis(b, bias, 0, int64_t{input} * width, input == Values ? valueWidth : width);
    x = add(b, b.withShape(x, x.shape.with(2, part.shape[0])), part);
  }
  return splitHeads(b, x, heads);
}

// The queries follow the past. In ONNX Runtime the last sees every key, also if more keys are new
// than queries.
Tensor causalBias(const Node &n, const Tensor &scores) {
  Builder &b = n.b;
  Dim queries = b.resolve(scores.shape[2]);
  Dim past = n.has(PastKeys) ? n[PastKeys].shape[2] : 0;
  bool isSelfAttention = b.resolve(n[Keys].shape[n[Keys].rank() - 2]) == queries;
  return generate(b, scores.type, {1, 1, queries, scores.shape[3]}, {}, [&](const Point &p) {
    const Scalar &query = p.indices[2];
    Scalar isSeen = p.indices[3] <= b.index(past) + query;
    return biasUnless(isSelfAttention ? isSeen : isSeen | (query == queries - 1), scores.type);
  });
}

Results multiHeadAttention(const Node &n) {
  Builder &b = n.b;
  if (!n.has(Keys) || !n.has(Values))
    refuse("its query, key and value must be three inputs, not packed");
  if (n.has(PastKeys) != n.has(PastValues))
    refuse("it has only one of past_key and past_value");
  expectRank(n[Queries], 3, "query");
  for (Input input : {Keys, Values})
    expectRank(n[input], n[Keys].rank() == 4 ? 4 : 3, "each of key and value");
  Tensor queries = projected(n, Queries);
  Tensor keys = projected(n, Keys);
  Tensor values = projected(n, Values);
  if (n.has(PastKeys)) {
    keys = concat(b, {n[PastKeys], keys}, 2);
    values = concat(b, {n[PastValues], values}, 2);
  }

  Tensor scores = scaledScores(b, queries, keys, customScale(n));
  if (n.has(ScoreBias))
    scores = add(b, scores, attentionBias(b, n[ScoreBias], scores.shape));
  if (n.has(Mask))
    scores = add(b, scores, paddingBias(n, n[Mask], scores));
  if (n.flag("unidirectional"))
    scores = add(b, scores, causalBias(n, scores));
  Tensor y = weighValues(b, softmaxOver(b, scores, {3}), values);
  Element type = n[Queries].type;
  return {mergeHeads(b, convert(b, y, type)), keys, values, convert(b, scores, type)};
}

Results rotateByPositions(const Node &n) {
  enum : uint8_t { Positions = 1, Cos, Sin };
  Builder &b = n.b;
  const Shape &shape = n[0].shape;
  Dim count = shape[shape.size() - 2];
  Angles table = angleTable(b, n[Cos], n[Sin]);
  // One number is the first position of every row.
  Angles angles = n[Positions].rank() < 2
                      ? anglesFrom(b, table, b.dimOf(b.only(n[Positions])), count)
                      : anglesAt(b, table, b.withShape(n[Positions], {shape[0], count}));
  return rotateInput(n, angles, [&]() -> Dim {
    if (n.flag("num_heads") || n.flag("rotary_embedding_dim"))
      return n.count("num_heads");
    return floorDiv(shape[2], 2 * table.cos.shape[1]);
  });
}

} // namespace

std::optional<double> customScale(const Node &n) {
  return n.real("scale") == 0 ? std::nullopt : std::optional(n.real("scale"));
}

Tensor attentionBias(Builder &b, const Tensor &bias, const Shape &scores) {
  expectRank(bias, 4, "attention_bias");
  return stretch(b, b.withShape(bias, bias.shape.first(2) + scores.from(2)), scores);
}

Tensor paddingBias(const Node &n, const Tensor &mask, const Tensor &scores) {
  Builder &b = n.b;
  Dim batch = scores.shape[0];
  Dim keys = scores.shape[3];
  auto unless = [&](const Scalar &isSeen) {
    return select(isSeen, b.scalar(scores.type, 0), n.real("mask_filter_value"));
  };
  if (mask.rank() == 1) {
    // The longest form goes on with offsets that only a GPU's kernels read.
    Dim length = mask.shape[0], hasStarts = equal(length, 2 * batch);
    b.check(either(either(equal(length, batch), hasStarts), equal(length, 3 * batch + 2)),
            "its mask has {} lengths for a batch of {}", {length, batch});
    auto isSeen = [&](const Point &p) {
      const Scalar &key = p.indices[3];
      return unless((key < b.index(p[0])) & (key >= b.index(p[1]) * hasStarts));
    };
    return generate(b, scores.type, {batch, 1, 1, keys},
                    {along(b, sliceAxis(b, mask, 0, 0, batch), {0}),
                     along(b, sliceAxis(b, mask, 0, hasStarts * batch, batch), {0})},
                    isSeen);
  }
  // One number for all keys changes no weight.
  if (mask.rank() == 2 && mask.shape[1] == 1)
    return b.filled(scores.type, {}, 0);
  bool isPerQuery = mask.rank() == 3;
  return generate(b, scores.type, {batch, 1, isPerQuery ? scores.shape[2] : 1, keys},
                  {along(b, mask, isPerQuery ? Integers{0, 2, 3} : Integers{0, 3})},
                  [&](const Point &p) { return unless(p[0] > 0); });
}

Family fusedAttentionOperators() {
  using S = Signature;
  S multiHead{.inputs = {{"query", S::floats()},
                         {"key", S::floats(), S::Optional},
                         {"value", S::floats(), S::Optional},
                         {"bias", S::floats(), S::Optional},
                         {"key_padding_mask", S::only(Element::I32), S::Optional},
                         {"attention_bias", S::floats(), S::Optional},
                         {"past_key", S::floats(), S::Optional},
                         {"past_value", S::floats(), S::Optional},
                         S::unsupported("past_sequence_length"),
                         S::unsupported("cache_indirection")},
              .outputCount = 4,
              .attributes = {{"mask_filter_value", -10000.0},
                             {"num_heads", S::RequiredInteger()},
                             {"scale", 0.0},
                             {"unidirectional", 0}}};
  // is_packed_batching and scale change no result in ONNX Runtime.
  S rotary{.inputs = {{"input", S::floats()},
                      {"position_ids", S::only(Element::I64)},
                      {"cos_cache", S::floats()},
                      {"sin_cache", S::floats()}},
           .attributes = {{"interleaved", 0},
                          {"is_packed_batching", 0},
                          {"num_heads", 0},
                          {"rotary_embedding_dim", 0},
                          {"scale", 1.0}}};
  return {"ONNX Runtime's attention",
          selfAttentionOperators() +
              List<Operator>{
                  groupQueryAttentionOperator(),
                  foreignOperator(
                      kMicrosoft, "MultiHeadAttention", multiHeadAttention, multiHead,
                      "No packed QKV or KV, `past_sequence_length` or `cache_indirection`."),
                  foreignOperator(kMicrosoft, "RotaryEmbedding", rotateByPositions, rotary)}};
}

} // namespace mlc::importer
