// Compiled models kept under $XDG_CACHE_HOME/mlc.
//
// An entry's name stands for the model's real path, the request, the CPU and mlc's build. Its notes
// list the files that it was compiled from with their checksums, so a model that changes replaces
// its own entry. Entries are renamed into place and checksummed, and need no lock.
#ifndef MLC_LIBRARY_CACHE_H
#define MLC_LIBRARY_CACHE_H

#include "runtime/mlc.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Chrono.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace mlc {

// Nothing if the user has no folder for caches.
std::optional<std::filesystem::path> findCacheFolder();

struct CacheFile {
  std::string path;
  uint64_t bytes;
  llvm::sys::TimePoint<> used;
  // An entry that is being written, or whose writer was killed.
  bool isTemporary;
};

// The files that mlc itself made in the folder, which need not exist.
std::vector<CacheFile> listCache(const std::filesystem::path &folder, std::error_code &error);

class CacheEntry {
public:
  // `request` tells apart what the files at `modelPath` can be compiled to. Nothing if the user has
  // no folder for caches.
  static std::optional<CacheEntry> locate(llvm::StringRef modelPath, llvm::StringRef request);

  // Null if the entry is missing, damaged or out of date.
  MlcModel *load(int32_t threads) const;

  // Has `write` make the entry, unless it would be too large. A failure only loses the entry.
  void store(uint64_t bytes, llvm::function_ref<void(const std::string &path)> write) const;

private:
  CacheEntry(std::filesystem::path path, std::string modelPath)
      : path(std::move(path)), modelPath(std::move(modelPath)) {}

  std::filesystem::path path;
  // As the caller spelled it, which the entry's maker need not have.
  std::string modelPath;
};

} // namespace mlc

#endif // MLC_LIBRARY_CACHE_H
