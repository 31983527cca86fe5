// ONNX Runtime's GroupQueryAttention: a decoder's rotary embedding, cache and attention in one
// node.
//
// Row b holds seqlens_k[b] + 1 tokens after the call, and the longest holds total_sequence_length.
// If that is the number of new tokens, the call is a prompt: each row starts at position 0, and may
// end in padding. Otherwise the new tokens are the last of each row.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"
#include "frontend/onnx/operators/onnxruntime/fused_attention.h"
#include "frontend/onnx/operators/rotary.h"

namespace mlc::importer {
namespace {

enum Input : uint8_t {
  Queries,
  Keys,
  Values,
  PastKeys,
  PastValues,
  LastPositions,
  Total,
  Cos,
  Sin,
  Positions,
  ScoreBias,
  Sinks
};

void checkSupported(const Node &n) {
  if (n.has(Keys) != n.has(Values))
    refuse("it has only one of key and value");
  if (n.has(PastKeys) != n.has(PastValues))
    refuse("it has only one of past_key and past_value");
  if (n.flag("kv_cache_bit_width") || n.text("k_quant_type") != "NONE" ||
      n.text("v_quant_type") != "NONE")
    refuse("a quantised cache is not supported");
  for (const char *attribute : {"qk_output", "sliding_window_cache"})
    if (n.flag(attribute))
      refuse(llvm::Twine("its ") + attribute + " is not supported");
  if (n.integer("local_window_size") >= 0 && !n.flag("causal"))
    refuse("its local_window_size needs causal attention");
}

// Q, K and V of the new tokens, by head.
Tensors projections(const Node &n) {
  Builder &b = n.b;
  int64_t heads = n.count("num_heads");
  int64_t groups = n.count("kv_num_heads");
  const Tensor &x = n[Queries];
  expectRank(x, 3, "query");
  Dim features = floorDiv(x.shape[2], n.has(Keys) ? heads : heads + 2 * groups);
  Tensors parts = n.has(Keys)
                      ? Tensors{x, n[Keys], n[Values]}
                      : split(b, x, 2, {heads * features, groups * features, groups * features});
  auto shared = [&](const Tensor &part) {
    return splitHeads(b, b.withShape(part, x.shape.with(2, groups * features)), groups);
  };
  return {splitHeads(b, parts[Queries], heads), shared(parts[Keys]), shared(parts[Values])};
}

// Where a call's new tokens lie among each row's positions.
//
// A past whose length is open is appended to, which lets the compiler grow it in place; every row
// must then fill it. A past of a fixed length cannot grow, so it is rewritten, as a buffer in which
// each row has a length of its own.
class Rows {
public:
  explicit Rows(const Node &n)
      : b(n.b), count(b.resolve(n[Queries].shape[1])), total(b.dimOf(b.only(n[Total]))) {
    if (n.has(PastKeys)) {
      expectRank(n[PastKeys], 4, "past_key");
      past = b.resolve(n[PastKeys].shape[2]);
    }
    // Some exporters give a column.
    lasts = reshape(b, n[LastPositions], {n[Queries].shape[0]});
    check();
  }

  [[nodiscard]] bool appends() const { return !past.isConstant() || past == 0; }
  [[nodiscard]] Dim isPrompt() const { return equal(total, count); }

  // The position of a row's first new token, given that of its last.
  [[nodiscard]] Scalar first(const Scalar &last) const {
    return appends() ? b.index(past) : (b.index(last) + 1 - count) * negation(isPrompt());
  }

  [[nodiscard]] Tensor present(const Tensor &given, const Tensor &recent) const {
    Tensor old = b.withShape(given, recent.shape.with(2, past));
    if (appends())
      return concat(b, {old, recent}, 2);
    b.check(less(0, count), "it has no new tokens");
    auto read = [&](const Point &p) {
      Scalar offset = p.indices[2] - first(p[0]);
      Scalar kept = b.extract(old, p.indices.with(2, min(p.indices[2], past - 1)));
      Scalar added = b.extract(recent, p.indices.with(2, clamp(offset, 0, count - 1)));
      return select(offset < 0, kept, select(offset < count, added, 0));
    };
    return generate(b, old.type, old.shape.with(2, max(past, total)), {along(b, lasts, {0})}, read,
                    {old, recent});
  }

  Builder &b;
  Dim count;
  Dim total;
  Dim past;
  Tensor lasts;

private:
  void check() const {
    if (appends())
      b.check(equal(total, past + count),
              "its total_sequence_length is {}, but it has {} past and {} new tokens; a past that "
              "is a buffer of full length needs a fixed shape",
              {total, past, count});
    else
      b.check(
          either(equal(total, past + count), both(lessEqual(count, total), lessEqual(total, past))),
          "its total_sequence_length is {}, which does not suit a past of {} and {} new tokens",
          {total, past, count});
    Reduction overRows(b, lasts.shape, {0});
    Dim least = b.dimOf(b.only(overRows.extreme(lasts, /*largest=*/false)));
    Dim most = b.dimOf(b.only(overRows.extreme(lasts, /*largest=*/true)));
    b.check(both(lessEqual(select(isPrompt(), 0, count - 1), least), less(most, total)),
            "its seqlens_k, from {} to {}, are out of range for {} new tokens of {}",
            {least, most, count, total});
    if (appends())
      b.check(either(isPrompt(), lessEqual(total - 1, least)),
              "one of its rows has {} of {} tokens; after the prompt, rows of unequal length need "
              "a past of a fixed shape",
              {least + 1, total});
  }
};

Angles anglesOf(const Node &n, const Rows &rows) {
  Builder &b = n.b;
  if (!n.has(Cos) || !n.has(Sin))
    refuse("its do_rotary needs cos_cache and sin_cache");
  Angles table = angleTable(b, n[Cos], n[Sin]);
  Shape shape{rows.lasts.shape[0], rows.count};
  if (n.has(Positions)) {
    // A prompt counts on from the first of all its position_ids.
    Tensor given = b.withShape(n[Positions], shape);
    auto read = [&](const Point &p) {
      return select(b.scalar(Element::Bool, rows.isPrompt()),
                    b.extract(given, {0, 0}) + p.indices[1].to(Element::I64), p[0]);
    };
    return anglesAt(b, table, generate(b, Element::I64, shape, {whole(b, given)}, read));
  }
  if (rows.appends())
    return anglesFrom(b, table, rows.past, rows.count);
  return anglesAt(b, table,
                  generate(b, Element::I64, shape, {along(b, rows.lasts, {0})},
                           [&](const Point &p) { return rows.first(p[0]) + p.indices[1]; }));
}

// A query in a prompt's padding sees what the last token of its row sees.
Tensor positionBias(const Node &n, const Rows &rows, const Tensor &scores) {
  Builder &b = n.b;
  auto bias = [&](const Point &p) {
    const Scalar &key = p.indices[3];
    Scalar last = b.index(p[0]);
    Scalar query = rows.first(p[0]) + p.indices[2];
    Scalar isSeen = key <= last;
    if (n.flag("causal"))
      isSeen = isSeen & (key <= query);
    if (n.integer("local_window_size") >= 0)
      isSeen = isSeen & (key > min(query, last) - n.count("local_window_size"));
    return biasUnless(isSeen, scores.type);
  };
  return generate(b, scores.type, scores.shape.with(1, 1), {along(b, rows.lasts, {0})}, bias);
}

// The bias covers the tokens, which may be fewer than a buffer has room for.
Tensor givenBias(const Node &n, const Rows &rows, const Shape &scores) {
  if (rows.appends())
    return attentionBias(n.b, n[ScoreBias], scores);
  Tensor bias = attentionBias(n.b, n[ScoreBias], scores.with(3, rows.total));
  return pad(n.b, bias, Shape(4, 0), {0, 0, 0, max(rows.past - rows.total, 0)}, 0);
}

std::optional<Tensor> sinksOf(const Node &n, const Tensor &scores) {
  if (n.has(Sinks))
    return unsqueeze(n.b, n.b.withShape(n[Sinks], {scores.shape[1]}), {1});
  if (n.integer("smooth_softmax") == 1)
    return n.b.fromElements(scores.type, {}, {0});
  return std::nullopt;
}

Results groupQueryAttention(const Node &n) {
  Builder &b = n.b;
  checkSupported(n);
  Tensors parts = projections(n);
  Rows rows(n);
  if (n.flag("do_rotary")) {
    Angles angles = anglesOf(n, rows);
    for (Input input : {Queries, Keys})
      parts[input] = rotate(b, parts[input], angles, 2 * angles.cos.shape.back(),
                            n.flag("rotary_interleaved"));
  }
  if (n.has(PastKeys)) {
    parts[Keys] = rows.present(n[PastKeys], parts[Keys]);
    parts[Values] = rows.present(n[PastValues], parts[Values]);
  }

  Tensor scores = scaledScores(b, parts[Queries], parts[Keys], customScale(n));
  scores = capScores(b, scores, n.real("softcap"));
  if (n.has(ScoreBias))
    scores = add(b, scores, givenBias(n, rows, scores.shape));
  scores = add(b, scores, positionBias(n, rows, scores));
  Tensor y = weighValues(b, softmaxOver(b, scores, {3}, sinksOf(n, scores)), parts[Values]);
  return {mergeHeads(b, convert(b, y, n[Queries].type)), parts[Keys], parts[Values]};
}

} // namespace

Operator groupQueryAttentionOperator() {
  using S = Signature;
  S signature{.inputs = {{"query", S::floats()},
                         {"key", S::floats(), S::Optional},
                         {"value", S::floats(), S::Optional},
                         {"past_key", S::floats(), S::Optional},
                         {"past_value", S::floats(), S::Optional},
                         {"seqlens_k", S::only(Element::I32)},
                         {"total_sequence_length", S::only(Element::I32)},
                         {"cos_cache", S::floats(), S::Optional},
                         {"sin_cache", S::floats(), S::Optional},
                         {"position_ids", S::only(Element::I64), S::Optional},
                         {"attention_bias", S::floats(), S::Optional},
                         {"head_sink", S::floats(), S::Optional},
                         S::unsupported("k_scale"),
                         S::unsupported("v_scale"),
                         S::unsupported("q_norm_weight"),
                         S::unsupported("k_norm_weight"),
                         S::unsupported("query_seqlens")},
              .outputCount = 4,
              .attributes = {{"causal", 1},
                             {"do_rotary", 0},
                             {"k_norm_epsilon", 0.0},
                             {"k_quant_type", "NONE"},
                             {"kv_cache_bit_width", 0},
                             {"kv_num_heads", S::RequiredInteger()},
                             {"local_window_size", -1},
                             {"num_heads", S::RequiredInteger()},
                             {"q_norm_epsilon", 0.0},
                             {"qk_norm_epsilon", 0.0},
                             {"qk_output", 0},
                             {"rotary_interleaved", 0},
                             {"scale", 0.0},
                             {"sliding_window_cache", 0},
                             {"smooth_softmax", 0},
                             {"softcap", 0.0},
                             {"v_quant_type", "NONE"}}};
  return foreignOperator(kMicrosoft, "GroupQueryAttention", groupQueryAttention, signature,
                         "See [above](#groupqueryattentions-cache). No quantised or sliding cache, "
                         "norms of Q and K, `query_seqlens` or `qk_output`.");
}

} // namespace mlc::importer
