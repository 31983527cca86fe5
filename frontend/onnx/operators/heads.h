// The steps that every attention operator is made of, so that all reach the compiler in one
// spelling. Tensors are [batch, heads, positions, features], and scores [batch, heads, queries,
// keys].
#ifndef MLC_FRONTEND_ONNX_OPERATORS_HEADS_H
#define MLC_FRONTEND_ONNX_OPERATORS_HEADS_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// From and to [batch, positions, heads * features].
Tensor splitHeads(Builder &b, const Tensor &x, Dim heads);
Tensor mergeHeads(Builder &b, const Tensor &x);

// In both products, a group of heads may share one head of keys or values.
// The scale is 1 / sqrt(features) unless it is given.
Tensor scaledScores(Builder &b, const Tensor &queries, const Tensor &keys,
                    std::optional<double> scale);
Tensor weighValues(Builder &b, const Tensor &weights, const Tensor &values);

// Keeps scores softly within a cap, if that is above 0.
Tensor capScores(Builder &b, const Tensor &scores, double cap);
// What a score gains: nothing, or kMasked.
Scalar biasUnless(const Scalar &isSeen, Element type);
// Broadcasts, and keeps the type of `x`.
Tensor add(Builder &b, const Tensor &x, const Tensor &y);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_HEADS_H
