// ONNX Runtime's RMS norm, and its norms of a residual sum.
#include "frontend/builder/broadcast.h"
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
  return {"ONNX Runtime's norms",
          {foreignOperator("", "SimplifiedLayerNormalization", simplifiedNorm, simplified),
           foreignOperator(kMicrosoft, "SkipLayerNormalization", skipNorm, skip),
           foreignOperator(kMicrosoft, "SkipSimplifiedLayerNormalization", skipSimplifiedNorm,
                           skipSimplified)}};
}

} // namespace mlc::importer
