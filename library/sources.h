// The files that a model was read from, and what they held.
#ifndef MLC_LIBRARY_SOURCES_H
#define MLC_LIBRARY_SOURCES_H

#include "library/checksum_memo.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mlc {

class Sources {
public:
  Sources() = default;
  // Reads the files through, but for those that `memo` knows. It may be null.
  Sources(llvm::ArrayRef<std::string> paths, int32_t threads, ChecksumMemo *memo);
  // Of a model in memory. It has the identity of a file with the same bytes.
  Sources(llvm::MemoryBufferRef bytes, int32_t threads);

  // Depends on what the files hold, and not on where they are.
  uint64_t identity() const;

  // Whether each is a regular file that nothing has changed since `time`.
  bool untouchedSince(std::chrono::system_clock::time_point time) const;

  std::string serialize() const;
  // For these two, `serialized` may be any bytes at all.
  static llvm::StringRef modelPathIn(llvm::StringRef serialized);
  // Whether the model at `modelPath`, and the files beside it, hold what the listed ones did.
  static bool stillHold(llvm::StringRef serialized, llvm::StringRef modelPath, int32_t threads,
                        ChecksumMemo &memo);

private:
  struct File {
    std::string path;
    std::optional<uint64_t> checksum;
  };
  std::vector<File> files;
};

} // namespace mlc

#endif // MLC_LIBRARY_SOURCES_H
