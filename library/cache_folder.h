// The cache as a folder: where it is, what it holds, and how large it may grow.
#ifndef MLC_LIBRARY_CACHE_FOLDER_H
#define MLC_LIBRARY_CACHE_FOLDER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Chrono.h"
#include "llvm/Support/Error.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace mlc {

// Nothing if the user has no folder for caches.
std::optional<std::filesystem::path> findCacheFolder();

// The file name of the entry that `key` stands for.
std::string nameEntry(llvm::StringRef key);
// Where a large entry keeps its ChecksumMemo.
std::string memoPathOf(std::filesystem::path entry);

struct CacheFile {
  enum class Kind : uint8_t {
    Entry,
    Memo,
    // A file that is being written, or whose writer was killed.
    Temporary,
  };

  std::string path;
  Kind kind;
  uint64_t bytes;
  // When it was last modified, or for an entry, when either it or its memo was.
  llvm::sys::TimePoint<> used;
};

// The files that mlc itself made in the folder, which need not exist.
std::vector<CacheFile> listCache(const std::filesystem::path &folder, std::error_code &error);

// The paths among `files` that must go before an entry of `bytes` is added, on a disk that has
// `freeBytes` left. Fails if the entry is too large.
llvm::Expected<std::vector<std::string>> chooseEvictions(std::vector<CacheFile> files,
                                                         uint64_t bytes, uint64_t freeBytes);

// Creates the folder, and evicts what it takes for an entry of `bytes`.
llvm::Error makeRoom(const std::filesystem::path &folder, uint64_t bytes);

} // namespace mlc

#endif // MLC_LIBRARY_CACHE_FOLDER_H
