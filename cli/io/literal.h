// Tensors as iree-run-module spells them: "2x2xf32=1,2,3,4".
#ifndef MLC_CLI_IO_LITERAL_H
#define MLC_CLI_IO_LITERAL_H

#include "io/tensor.h"

namespace mlc::io {

// "2x2xf32", "2x?xf32" or "f32".
std::optional<TensorSpec> parseTensorType(llvm::StringRef text);

// Stores one number, as a literal spells it.
llvm::Error storeNumber(Tensor &tensor, int64_t index, llvm::StringRef word);

// Commas, spaces and brackets separate the elements. One element fills the whole tensor, and a
// complex element is two numbers.
llvm::Expected<Tensor> parseElements(llvm::StringRef text, const TensorSpec &spec);

} // namespace mlc::io

#endif // MLC_CLI_IO_LITERAL_H
