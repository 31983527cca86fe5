// Tensors as the Open Inference Protocol has them in JSON.
#ifndef MLC_SERVE_PROTOCOLS_TENSOR_DATA_H
#define MLC_SERVE_PROTOCOLS_TENSOR_DATA_H

#include "io/tensor.h"
#include "llvm/Support/JSON.h"

namespace mlc::serve {

// Such as "FP32". Complex numbers have no name.
std::string nameDatatype(DLDataType type);

// `data` is flat, or is nested as the shape says. JSON has no numbers for them, so "NaN",
// "Infinity" and "-Infinity" are strings.
llvm::Expected<io::Tensor> readTensorData(const llvm::json::Value &data, DLDataType type,
                                          llvm::ArrayRef<int64_t> shape);
// Always flat.
void writeTensorData(const io::Tensor &tensor, llvm::raw_ostream &out);

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_TENSOR_DATA_H
