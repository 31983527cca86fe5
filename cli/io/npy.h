// NumPy's .npy and .npz files.
#ifndef MLC_CLI_IO_NPY_H
#define MLC_CLI_IO_NPY_H

#include "io/tensor.h"

#include <string>
#include <vector>

namespace mlc::io {

// Takes either byte order and either memory order. Byte strings ("S3") become ui8, with their
// length as a new last axis.
llvm::Expected<Tensor> parseNpy(llvm::StringRef bytes);
// NumPy has no bf16, so that is widened to f32.
llvm::Error writeNpy(llvm::raw_ostream &out, const Tensor &tensor);
// What comes before the elements.
void writeNpyHeader(llvm::raw_ostream &out, DLDataType type, llvm::ArrayRef<int64_t> shape);

// The arrays of a .npz file, named without ".npy".
llvm::Expected<std::vector<std::string>> listNpz(llvm::StringRef bytes);
llvm::Expected<Tensor> parseNpz(llvm::StringRef bytes, llvm::StringRef name);

} // namespace mlc::io

#endif // MLC_CLI_IO_NPY_H
