// A .npy file whose rows come in over time, and need not fit in memory.
#ifndef MLC_CLI_IO_ROW_FILE_H
#define MLC_CLI_IO_ROW_FILE_H

#include "io/tensor.h"

#include <cstdio>

namespace mlc::io {

class RowFile {
public:
  // Fails at once if the file could not be written. "-" is standard output.
  static llvm::Expected<RowFile> create(llvm::StringRef path);

  // A matrix of f32, as wide as all the others.
  llvm::Error append(const Tensor &rows);
  // Until this succeeds, an earlier file at the path stays whole.
  llvm::Error commit();

private:
  std::string path;
  // The header counts the rows, so they wait here.
  std::unique_ptr<FILE, int (*)(FILE *)> spool{nullptr, nullptr};
  int64_t count = 0, width = 0;
};

} // namespace mlc::io

#endif // MLC_CLI_IO_ROW_FILE_H
