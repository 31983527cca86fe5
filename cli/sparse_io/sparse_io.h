// Sparse inputs and results on the command line. A sparse tensor travels as a dense tensor of bytes
// (runtime/sparse/sparse.h), so these functions only make and open such tensors.
#ifndef MLC_CLI_SPARSE_IO_SPARSE_IO_H
#define MLC_CLI_SPARSE_IO_SPARSE_IO_H

#include "cli/io/values.h"

namespace mlc::io {

// Whether `value` is "@FILE" for a .mtx, a .tns, or a .npz that SciPy saved from a sparse matrix.
bool isSparseFile(llvm::StringRef value);

// Reads a sparse file or any dense VALUE for an input whose sparse type is `type`.
llvm::Expected<Tensor> readSparseValue(llvm::StringRef value, llvm::StringRef type,
                                       const ReadOptions &options = {});

// Reads a sparse file as a dense tensor, of the element type of `options.wanted` if there is one.
llvm::Expected<Tensor> readSparseFileAsDense(llvm::StringRef value,
                                             const ReadOptions &options = {});

// The dense shape and element type of a sparse type.
llvm::Expected<TensorSpec> denseSpecOf(llvm::StringRef type);

llvm::Expected<Tensor> toSparse(const Tensor &dense, llvm::StringRef type);
llvm::Expected<Tensor> toDense(const Tensor &sparse);

// Whether `path` ends in .mtx or .tns.
bool isSparseOutputPath(llvm::StringRef path);

// Write such a file atomically: the stored entries of a sparse tensor, the nonzeros of a dense one.
llvm::Error writeSparseFile(llvm::StringRef path, const Tensor &sparse);
llvm::Error writeDenseAsSparseFile(llvm::StringRef path, const Tensor &dense);

// A small tensor as a dense literal, and a large one as its shape and first entries.
llvm::Expected<std::string> formatSparse(const Tensor &sparse);

} // namespace mlc::io

#endif // MLC_CLI_SPARSE_IO_SPARSE_IO_H
