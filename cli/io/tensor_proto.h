// ONNX's .pb files, each one TensorProto.
#ifndef MLC_CLI_IO_TENSOR_PROTO_H
#define MLC_CLI_IO_TENSOR_PROTO_H

#include "io/tensor.h"

namespace mlc::io {

llvm::Expected<Tensor> parseTensorProto(llvm::StringRef bytes);
llvm::Error writeTensorProto(llvm::raw_ostream &out, const Tensor &tensor, llvm::StringRef name);

} // namespace mlc::io

#endif // MLC_CLI_IO_TENSOR_PROTO_H
