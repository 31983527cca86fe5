// Rotary position embeddings.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ROTARY_H
#define MLC_FRONTEND_ONNX_OPERATORS_ROTARY_H

#include "frontend/onnx/node.h"

namespace mlc::importer {

// Cosines and sines of one shape, with an angle for each pair of features in the last axis.
struct Angles {
  Tensor cos;
  Tensor sin;
};

// Checks two tables that have a row for each position.
Angles angleTable(Builder &b, const Tensor &cos, const Tensor &sin);
// The rows of `count` positions in a run, or of each of `positions`. A call checks that they exist.
Angles anglesFrom(Builder &b, const Angles &table, Dim first, Dim count);
Angles anglesAt(Builder &b, const Angles &table, const Tensor &positions);

// Turns the first `width` features of x[batch, heads, positions, features] by the first angles of
// [batch, positions, angles], whose batch may be 1 or missing. A pair is two neighbours, or else
// one feature from each half.
Tensor rotate(Builder &b, const Tensor &x, const Angles &angles, Dim width, bool isInterleaved);

// What the operators named RotaryEmbedding share: it turns input 0, which has `heads` side by side
// if its rank is 3, as the attributes rotary_embedding_dim and interleaved say.
Tensor rotateInput(const Node &node, const Angles &angles, llvm::function_ref<Dim()> heads);

Results rotaryEmbedding(const Node &node);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ROTARY_H
