// Constants from ONNX's dense and sparse tensors.
#ifndef MLC_FRONTEND_ONNX_WEIGHTS_H
#define MLC_FRONTEND_ONNX_WEIGHTS_H

#include "frontend/builder/builder.h"
#include "frontend/onnx/model_file.h"

namespace onnx {
class SparseTensorProto;
} // namespace onnx

namespace mlc::importer {

Tensor importWeight(Builder &b, ModelFile &file, const onnx::TensorProto &tensor);
// The result is dense: the compiler finds the zeros in any weight.
Tensor importWeight(Builder &b, ModelFile &file, const onnx::SparseTensorProto &tensor);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_WEIGHTS_H
