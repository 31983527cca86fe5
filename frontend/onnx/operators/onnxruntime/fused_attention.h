// What ONNX Runtime's attention operators share.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_ATTENTION_H
#define MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_ATTENTION_H

#include "frontend/onnx/operators/table.h"

namespace mlc::importer {

// The attribute, unless it is 0, which asks for the usual scale.
std::optional<double> customScale(const Node &node);
// An attention_bias, checked to be [batch or 1, heads or 1, queries, keys] for `scores`.
Tensor attentionBias(Builder &b, const Tensor &bias, const Shape &scores);

// What the scores gain from a mask: where each row's keys end, and perhaps then where they start;
// or a flag for each key, or for each query and key. A padded key gains mask_filter_value, which is
// finite, so a row of padding still has weights.
Tensor paddingBias(const Node &node, const Tensor &mask, const Tensor &scores);

Operator groupQueryAttentionOperator();
List<Operator> selfAttentionOperators();

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_ATTENTION_H
