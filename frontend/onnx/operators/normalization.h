// The softmax that attention shares with the operator of that name.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H
#define MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

Tensor softmaxOver(Builder &b, const Tensor &x, const Integers &axes);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H
