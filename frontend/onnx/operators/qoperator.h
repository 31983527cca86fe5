// The operators of the com.microsoft domain that ONNX Runtime's quantiser writes in its QOperator
// format. Each is an operator of ONNX between DequantizeLinear and QuantizeLinear.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_QOPERATOR_H
#define MLC_FRONTEND_ONNX_OPERATORS_QOPERATOR_H

#include "frontend/onnx/node.h"

namespace onnx {
class FunctionProto;
} // namespace onnx

namespace mlc::importer {

bool isQOperator(const onnx::NodeProto &node);

// The function of standard operators that such a node stands for.
onnx::FunctionProto defineQOperator(const onnx::NodeProto &node, const Operands &inputs);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_QOPERATOR_H
