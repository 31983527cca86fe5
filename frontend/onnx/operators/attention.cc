#include "frontend/onnx/operators/attention.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"

namespace mlc::importer {
namespace {

enum Input : uint8_t { Queries, Keys, Values, Mask, PastKeys, PastValues, KeyCounts };

// Gives [batch, heads, positions, features], also for an input whose heads lie side by side.
Tensor byHead(const Node &n, Input input) {
  const Tensor &x = n[input];
  expectRank(x, n[Queries].rank() == 3 ? 3 : 4, "each of Q, K and V");
  if (x.rank() == 4)
    return x;
  return splitHeads(n.b, x, n.count(input == Queries ? "q_num_heads" : "kv_num_heads"));
}

Tensor withPast(const Node &n, Input past, const Tensor &recent) {
  return n.has(past) ? concat(n.b, {n[past], recent}, 2) : recent;
}

Tensor maskBias(const Node &n, const Tensor &scores) {
  Builder &b = n.b;
  Tensor bias = n[Mask].type != Element::Bool
                    ? convert(b, n[Mask], scores.type)
                    : elementwise(b, scores.type, {n[Mask]},
                                  [&](const Point &p) { return biasUnless(p[0], scores.type); });
  // From opset 24 on, a short mask hides the keys that it does not reach.
  if (n.version >= 24 && bias.rank() > 0) {
    Dim keys = scores.shape[3];
    b.check(lessEqual(bias.shape.back(), keys), "its mask is for {} keys, but it has {}",
            {bias.shape.back(), keys});
    Shape none(bias.rank(), 0);
    bias = pad(b, bias, none, none.with(bias.rank() - 1, keys - bias.shape.back()), kMasked);
  }
  return stretch(b, bias, scores.shape);
}

// Hides the keys that come after a query, and the padding at the end of a cache.
Tensor positionBias(const Node &n, const Tensor &scores) {
  Builder &b = n.b;
  bool isCausal = n.flag("is_causal");
  Dim queries = scores.shape[2];
  Dim keys = scores.shape[3];
  Shape shape{1, 1, isCausal ? queries : 1, keys};
  List<Access> counts;
  if (n.has(KeyCounts)) {
    expectRank(n[KeyCounts], 1, "nonpad_kv_seqlen");
    shape[0] = n[KeyCounts].shape[0];
    Tensor checked = elementwise(b, Element::I64, {n[KeyCounts]}, [&](const Point &p) {
      b.checkAtRunTime(isWithin(p[0], keys + 1), "a count in nonpad_kv_seqlen is out of range");
      return p[0];
    });
    counts.push_back(along(b, checked, {0}));
  }
  Tensor bias = generate(b, scores.type, shape, counts, [&](const Point &p) {
    const Scalar &query = p.indices[2];
    const Scalar &key = p.indices[3];
    Scalar isSeen = counts.empty() ? b.scalar(Element::Bool, 1) : key < b.index(p[0]);
    if (isCausal) {
      // The queries follow the past, or else end with the last valid key.
      Scalar first = n.has(PastKeys)  ? b.index(n[PastKeys].shape[2])
                     : counts.empty() ? b.index(0)
                                      : b.index(p[0]) - queries;
      isSeen = isSeen & (key <= first + query);
    }
    return biasUnless(isSeen, scores.type);
  });
  return stretch(b, bias, scores.shape);
}

// All that is added to the scores, with only the axes along which it varies.
std::optional<Tensor> biasOf(const Node &n, const Tensor &scores) {
  if (!n.flag("is_causal") && !n.has(KeyCounts))
    return n.has(Mask) ? std::optional(maskBias(n, scores)) : std::nullopt;
  Tensor positions = positionBias(n, scores);
  return n.has(Mask) ? add(n.b, maskBias(n, scores), positions) : positions;
}

// The bias decides, and not the scores, so that a NaN in a row that does see a key is kept.
Tensor zeroMaskedRows(Builder &b, const Tensor &weights, const Tensor &given) {
  Tensor bias = given.rank() == 0 ? unsqueeze(b, given, {0}) : given;
  Reduction overKeys(b, bias.shape, {bias.rank() - 1});
  Tensor top = overKeys.keepDims(overKeys.extreme(bias, true));
  return generate(b, weights.type, weights.shape,
                  {whole(b, weights), broadcast(b, top, weights.shape)},
                  [](const Point &p) { return select(p[1] == kMasked, 0, p[0]); });
}

} // namespace

Results attention(const Node &n) {
  Builder &b = n.b;
  if (n.has(PastKeys) != n.has(PastValues))
    refuse("it has only one of past_key and past_value");
  int64_t shown = n.integer("qk_matmul_output_mode");
  if (shown < 0 || shown > 3)
    refuse("its qk_matmul_output_mode is out of range");
  Element type = n[Queries].type;
  Tensor queries = byHead(n, Queries);
  Tensor keys = withPast(n, PastKeys, byHead(n, Keys));
  Tensor values = withPast(n, PastValues, byHead(n, Values));

  Tensor scores = scaledScores(b, queries, keys,
                               n.has("scale") ? std::optional(n.real("scale")) : std::nullopt);
  Tensor limited = capScores(b, scores, n.real("softcap"));
  std::optional<Tensor> bias = biasOf(n, scores);
  Tensor biased = bias ? add(b, limited, *bias) : limited;
  bool wantsDouble = n.element("softmax_precision", type) == Element::F64;
  Tensor weights = softmaxOver(b, wantsDouble ? convert(b, biased, Element::F64) : biased, {3});
  weights = convert(b, weights, scores.type);
  // Causality alone leaves the first key to every query.
  if (bias && (n.has(Mask) || n.has(KeyCounts)))
    weights = zeroMaskedRows(b, weights, *bias);

  Tensor y = convert(b, weighValues(b, weights, values), type);
  if (n[Queries].rank() == 3)
    y = mergeHeads(b, y);
  return {y, keys, values, convert(b, Tensors{scores, limited, biased, weights}[shown], type)};
}

} // namespace mlc::importer
