#include "frontend/onnx/operators/heads.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"

namespace mlc::importer {
namespace {

// Multiplies the matrix of each head by that of the head of keys or values that its group shares.
// `summed` is the axis of `shared` that the product runs over.
Tensor multiplyHeads(Builder &b, const Tensor &x, const Tensor &shared, int64_t summed) {
  constexpr int64_t kBatch = 0;
  constexpr int64_t kGroup = -1;
  constexpr int64_t kMember = -2;
  constexpr int64_t kRow = -3;
  constexpr int64_t kColumn = -4;
  constexpr int64_t kDepth = -5;
  Dim heads = b.resolve(x.shape[1]);
  Dim groups = b.resolve(shared.shape[1]);
  Dim members = floorDiv(heads, groups);
  b.check(equal(groups * members, heads),
          "its {} heads of queries cannot share {} heads of keys and values", {heads, groups});
  Tensor product =
      contract(b,
               {{reshape(b, x, x.shape.replacing(1, {groups, members})),
                 {kBatch, kGroup, kMember, kRow, kDepth}},
                {shared, Integers{kBatch, kGroup, kColumn, kColumn}.with(summed, kDepth)}},
               {kBatch, kGroup, kMember, kRow, kColumn});
  return reshape(b, product, Shape{product.shape[0], heads} + product.shape.from(3));
}

} // namespace

Tensor splitHeads(Builder &b, const Tensor &x, Dim heads) {
  Shape split = x.shape.replacing(2, {heads, floorDiv(b.resolve(x.shape[2]), heads)});
  return transpose(b, reshape(b, x, split), {0, 2, 1, 3});
}

Tensor mergeHeads(Builder &b, const Tensor &x) {
  return reshape(b, transpose(b, x, {0, 2, 1, 3}),
                 {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

Tensor scaledScores(Builder &b, const Tensor &queries, const Tensor &keys,
                    std::optional<double> scale) {
  Tensor scores = multiplyHeads(b, queries, keys, 3);
  Scalar factor =
      scale ? b.scalar(scores.type, *scale) : 1 / sqrt(b.scalar(scores.type, queries.shape[3]));
  return elementwise(b, scores.type, {scores}, [&](const Point &p) { return p[0] * factor; });
}

Tensor weighValues(Builder &b, const Tensor &weights, const Tensor &values) {
  return multiplyHeads(b, weights, values, 2);
}

Tensor capScores(Builder &b, const Tensor &scores, double cap) {
  if (cap <= 0)
    return scores;
  return elementwise(b, scores.type, {scores},
                     [&](const Point &p) { return tanh(p[0] / cap) * cap; });
}

Scalar biasUnless(const Scalar &isSeen, Element type) {
  return select(isSeen, isSeen.builder().scalar(type, 0), kMasked);
}

Tensor add(Builder &b, const Tensor &x, const Tensor &y) {
  return elementwise(b, x.type, {x, y}, [](const Point &p) { return p[0] + p[1]; });
}

} // namespace mlc::importer
