// Hugging Face's .safetensors files.
#ifndef MLC_CLI_IO_SAFETENSORS_H
#define MLC_CLI_IO_SAFETENSORS_H

#include "io/tensor.h"

namespace mlc::io {

llvm::Expected<std::vector<std::string>> listSafetensors(llvm::StringRef bytes);
llvm::Expected<Tensor> parseSafetensors(llvm::StringRef bytes, llvm::StringRef name);

} // namespace mlc::io

#endif // MLC_CLI_IO_SAFETENSORS_H
