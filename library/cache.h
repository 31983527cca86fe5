// Compiled models kept under $XDG_CACHE_HOME/mlc.
//
// An entry's name stands for the model's real path, the request, the CPU and mlc's build. Its notes
// list the files that it was compiled from with their checksums, so a model that changes replaces
// its own entry. Entries are renamed into place and checksummed, and need no lock. A large one has
// a memo beside it. That only says which checksum goes with which stamp, so it stays true whatever
// other processes do to the entry.
#ifndef MLC_LIBRARY_CACHE_H
#define MLC_LIBRARY_CACHE_H

#include "library/checksum_memo.h"
#include "runtime/mlc.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <filesystem>

namespace mlc {

class CacheEntry {
public:
  // `request` tells apart what the files at `modelPath` can be compiled to. Fails if there can be
  // no entry, as when the user has no folder for caches.
  static llvm::Expected<CacheEntry> locate(llvm::StringRef modelPath, llvm::StringRef request,
                                           int32_t threads);
  // For a model in memory, which is found by its checksum.
  static llvm::Expected<CacheEntry> locate(llvm::MemoryBufferRef bytes, llvm::StringRef request,
                                           int32_t threads);

  // Null if the entry is missing, damaged or out of date.
  MlcModel *load();

  // Has `write` make the entry, which takes about `bytes`.
  llvm::Error store(uint64_t bytes, llvm::function_ref<MlcStatus(const std::string &path)> write);

  // The sources' checksums should pass through it, so that `store` keeps them.
  ChecksumMemo &getMemo() { return memo; }

private:
  CacheEntry(std::filesystem::path path, std::string modelPath, int32_t threads);

  void recordUse() const;

  std::filesystem::path path;
  // As the caller spelled it, which the entry's maker need not have.
  std::string modelPath;
  int32_t threads;
  // Of a model in memory, what the notes must be.
  std::string knownNotes;
  ChecksumMemo memo;
};

} // namespace mlc

#endif // MLC_LIBRARY_CACHE_H
