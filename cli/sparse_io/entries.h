// The entries of a sparse file, and the readers and writers of each format.
#ifndef MLC_CLI_SPARSE_IO_ENTRIES_H
#define MLC_CLI_SPARSE_IO_ENTRIES_H

#include "cli/io/print.h"

#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace mlc::io {

// In any order; duplicates add up.
struct Entries {
  std::vector<int64_t> shape;
  // The file gave no shape, so `shape` is only the least that holds the entries.
  bool shapeIsLeast = false;
  // One for each dimension of each entry, counted from 0.
  std::vector<int64_t> coordinates;
  Tensor values;
};

llvm::Expected<Entries> parseMatrixMarket(std::string text);
llvm::Error writeMatrixMarket(llvm::raw_ostream &out, const Entries &entries);

// FROSTT's .tns, with or without the two header lines that MLIR adds to it.
llvm::Expected<Entries> parseFrostt(llvm::StringRef text);
llvm::Error writeFrostt(llvm::raw_ostream &out, const Entries &entries);

// What scipy.sparse.save_npz writes.
bool isScipyNpz(llvm::StringRef bytes);
llvm::Expected<Entries> parseScipyNpz(llvm::StringRef bytes);

// Ends an entry's line in either text format.
inline void writeValue(llvm::raw_ostream &out, const Tensor &values, int64_t index) {
  if (values.type().code == kDLComplex)
    out << formatElement(values.parts(), 2 * index) << ' '
        << formatElement(values.parts(), 2 * index + 1);
  else
    out << formatElement(values, index);
  out << '\n';
}

template <typename T>
llvm::Expected<Tensor> tensorOf(DLDataType type, const std::vector<T> &elements) {
  return Tensor::fromBytes(
      type, {static_cast<int64_t>(elements.size())},
      {reinterpret_cast<const char *>(elements.data()), elements.size() * sizeof(T)});
}

} // namespace mlc::io

#endif // MLC_CLI_SPARSE_IO_ENTRIES_H
