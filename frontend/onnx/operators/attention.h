// Scaled dot-product attention.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ATTENTION_H
#define MLC_FRONTEND_ONNX_OPERATORS_ATTENTION_H

#include "frontend/onnx/node.h"

namespace mlc::importer {

// ONNX has corrected this operator since libonnx 1.22, whose function body makes a fully masked row
// NaN, and aligns a causal mask with the first key even if the keys are a padded cache.
Results attention(const Node &node);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ATTENTION_H
