// Tables of numbers in .csv and .tsv files.
#ifndef MLC_CLI_IO_TABLE_H
#define MLC_CLI_IO_TABLE_H

#include "io/tensor.h"

namespace mlc::io {

// [rows, columns] of the wanted type, or [rows] if one column is wanted as that. A first row with
// no number in it is a header. If that has `column`, or else the wanted name, only that column is
// read.
llvm::Expected<Tensor> parseTable(llvm::StringRef text, llvm::StringRef column,
                                  const TensorSpec &wanted);

} // namespace mlc::io

#endif // MLC_CLI_IO_TABLE_H
