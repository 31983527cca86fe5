// The product that ONNX Runtime's dynamically quantised operators share.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_PRODUCTS_H
#define MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_PRODUCTS_H

#include "frontend/onnx/node.h"

namespace mlc::importer {

struct Quantized {
  Tensor codes, scale;
  // It may be missing.
  Operand zero;
};

// In the type of the scales. Those of `right` may differ by column.
Tensor multiplyQuantized(const Node &node, const Quantized &left, const Quantized &right);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ONNXRUNTIME_FUSED_PRODUCTS_H
