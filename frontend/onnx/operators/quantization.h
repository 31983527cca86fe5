// What DequantizeLinear shares with ONNX Runtime's operators on quantised weights.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_QUANTIZATION_H
#define MLC_FRONTEND_ONNX_OPERATORS_QUANTIZATION_H

#include "frontend/builder/generic.h"

namespace mlc::importer {

// A scale or a zero point for each element of `shape`, from one for each block along `axis`. The
// last block may be short.
Tensor spreadOverBlocks(Builder &b, const Tensor &values, const Shape &shape, int64_t axis,
                        int64_t blockSize);

// (code - zero point) * scale. The inputs are the codes, the scales, and any zero points.
Tensor dequantize(Builder &b, Element type, const List<Access> &inputs);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_QUANTIZATION_H
