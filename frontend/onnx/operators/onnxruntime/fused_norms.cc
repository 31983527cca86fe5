// ONNX Runtime's RMS norm and group norm, and its norms of a residual sum and of embeddings.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/activations.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

Results simplifiedNorm(const Node &n) {
  Normalized result = rmsNorm(n.b, n[0], n.axis(n[0].rank()), n.real("epsilon"), n[1]);
  return {result.y, convert(n.b, result.inverseDeviation, n.element("stash_type", Element::F32))};
}

// An input with a number for each feature.
Tensor perFeature(const Node &n, int64_t input) {
  return n.b.withShape(n[input], {n[0].shape.back()});
}

// input + skip + bias, which is normalised before it is rounded to a 16-bit type.
Tensor residualSum(const Node &n, int64_t bias) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  // Only the batch of skip is broadcast.
  int64_t batchRank = n[1].rank() == 3 ? 1 : 0;
  expectRank(n[1], n[1].rank() == 2 ? 2 : x.rank(), "skip");
  Tensor skip = b.withShape(n[1], n[1].shape.first(batchRank) +
                                      x.shape.from(x.rank() - n[1].rank() + batchRank));
  List<Access> terms{whole(b, x), broadcast(b, skip, x.shape)};
  if (n.has(bias))
    terms.push_back(along(b, n[bias], {x.rank() - 1}));
  return generate(b, widened(x.type), x.shape, terms, [&](const Point &p) {
    Scalar sum = p[0] + p[1];
    return n.has(bias) ? sum + p[2] : sum;
  });
}

Results withSum(const Node &n, const Normalized &result, const Tensor &sum) {
  return {result.y, result.mean, result.inverseDeviation, convert(n.b, sum, n[0].type)};
}

Results skipNorm(const Node &n) {
  enum : uint8_t { Gamma = 2, Beta, Bias };
  Tensor scale = perFeature(n, Gamma);
  std::optional<Tensor> shift = n.has(Beta) ? std::optional(perFeature(n, Beta)) : std::nullopt;
  Tensor sum = residualSum(n, Bias);
  return withSum(n, layerNorm(n.b, sum, sum.rank() - 1, n.real("epsilon"), scale, shift), sum);
}

Results skipSimplifiedNorm(const Node &n) {
  enum : uint8_t { Gamma = 2, Bias };
  Tensor scale = perFeature(n, Gamma);
  Tensor sum = residualSum(n, Bias);
  return withSum(n, rmsNorm(n.b, sum, sum.rank() - 1, n.real("epsilon"), scale), sum);
}

// Its second result is how many of each row's tokens the mask keeps.
Results embedAndNormalize(const Node &n) {
  enum : uint8_t {
    Words,
    Segments,
    WordTable,
    PositionTable,
    SegmentTable,
    Gamma,
    Beta,
    Mask,
    Positions
  };
  Builder &b = n.b;
  expectRank(n[Words], 2, "input_ids");
  const Shape &shape = n[Words].shape;
  auto lookUp = [&](int64_t table, const Tensor &ids) {
    expectRank(n[table], 2, "an embedding");
    return gather(b, b.withShape(n[table], n[table].shape.with(1, n[Gamma].shape[0])), ids, 0);
  };
  Tensor positions =
      n.has(Positions) ? stretch(b, n[Positions], shape) : positionsBelow(b, shape[1]);
  Tensor sum = add(b, lookUp(WordTable, n[Words]), lookUp(PositionTable, positions));
  if (n.has(Segments))
    sum = add(b, sum, lookUp(SegmentTable, b.withShape(n[Segments], shape)));
  Tensor lengths = b.filled(Element::I32, {shape[0]}, 0);
  if (n.has(Mask))
    lengths =
        Reduction(b, shape, {1}).reduce(b.scalar(Element::I32, 0), n[Mask], {}, [](const Point &p) {
          return p.accumulator + (p[0] == 1).to(Element::I32);
        });
  return {layerNorm(b, sum, 2, n.real("epsilon"), n[Gamma], n[Beta]).y, lengths, sum};
}

Results groupNorm(const Node &n) {
  Builder &b = n.b;
  expectRank(n[0], 4, "X");
  Tensor x = n.flag("channels_last") ? moveAxis(b, n[0], 3, 1) : n[0];
  Dim groups = n.count("groups"), members = floorDiv(x.shape[1], groups);
  auto perChannel = [&](const Tensor &values) {
    return reshape(b, convert(b, values, widened(x.type)), {groups, members, 1, 1});
  };
  Tensor grouped = reshape(b, x, x.shape.replacing(1, {groups, members}));
  Tensor y =
      reshape(b, layerNorm(b, grouped, 2, n.real("epsilon"), perChannel(n[1]), perChannel(n[2])).y,
              x.shape);
  Activation swish = findActivation("Swish");
  y = elementwise(b, x.type, {y},
                  [&](const Point &p) { return n.flag("activation") ? swish(p[0]) : p[0]; });
  return n.flag("channels_last") ? moveAxis(b, y, 1, 3) : y;
}

} // namespace

Family fusedNormOperators() {
  using S = Signature;
  using enum Element;
  S simplified{
      .inputs = {{"X", {"T", {F32, F16, BF16, F64}}}, {"scale", {"V", {F32, F16, BF16, F64}}}},
      .outputCount = 2,
      .attributes = {{"axis", -1}, {"epsilon", 1e-5}, {"stash_type", 1}}};
  S skipSimplified{.inputs = {{"input", S::floats()},
                              {"skip", S::floats()},
                              {"gamma", S::floats()},
                              {"bias", S::floats(), S::Optional}},
                   .outputCount = 4,
                   .attributes = {{"epsilon", 1e-12}}};
  S skip = skipSimplified;
  skip.inputs = skip.inputs.inserting(3, {"beta", S::floats(), S::Optional});
  S embed{.inputs = {{"input_ids", S::only(I32)},
                     {"segment_ids", S::only(I32), S::Optional},
                     {"word_embedding", S::floats()},
                     {"position_embedding", S::floats()},
                     {"segment_embedding", S::floats(), S::Optional},
                     {"gamma", S::floats()},
                     {"beta", S::floats()},
                     {"mask", S::only(I32), S::Optional},
                     {"position_ids", S::only(I32), S::Optional}},
          .outputCount = 3,
          .attributes = {{"epsilon", 1e-12}, {"mask_index_type", 0}}};
  S group{.inputs = {{"X", S::floats()}, {"gamma", S::floats("M")}, {"beta", S::floats("M")}},
          .attributes = {{"activation", S::RequiredInteger()},
                         {"channels_last", 1},
                         {"epsilon", 1e-5},
                         {"groups", S::RequiredInteger()}}};
  return {"ONNX Runtime's norms",
          {foreignOperator(kMicrosoft, "EmbedLayerNormalization", embedAndNormalize, embed),
           foreignOperator(kMicrosoft, "GroupNorm", groupNorm, group),
           foreignOperator("", "SimplifiedLayerNormalization", simplifiedNorm, simplified),
           foreignOperator(kMicrosoft, "SkipLayerNormalization", skipNorm, skip),
           foreignOperator(kMicrosoft, "SkipSimplifiedLayerNormalization", skipSimplifiedNorm,
                           skipSimplified)}};
}

} // namespace mlc::importer
