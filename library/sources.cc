#include "library/sources.h"

#include "library/file_checksum.h"
#include "runtime/checksum.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <sys/stat.h>

namespace mlc {

static bool areLarge(llvm::ArrayRef<std::string> paths) {
  uint64_t total = 0;
  for (const std::string &path : paths)
    if (uint64_t bytes = 0; !llvm::sys::fs::file_size(path, bytes))
      total += bytes;
  return total >= largeModelBytes;
}

Sources::Sources(llvm::ArrayRef<std::string> paths, int32_t threads, ChecksumMemo *memo) {
  bool usesMemo = memo && areLarge(paths);
  for (const std::string &path : paths) {
    auto compute = [&] { return checksumOfFile(path, threads); };
    files.push_back(
        {path, usesMemo ? memo->checksumOf(path, ChecksumMemo::Writers::Any, compute) : compute()});
  }
}

Sources::Sources(llvm::MemoryBufferRef bytes, int32_t threads)
    : files{{bytes.getBufferIdentifier().str(),
             mlcChecksumBlocks(bytes.getBufferStart(), std::ssize(bytes.getBuffer()), threads,
                               /*releases=*/false)}} {}

uint64_t Sources::identity() const {
  uint64_t identity = 0;
  for (const File &file : files) {
    uint64_t checksum = file.checksum.value_or(0);
    identity = mlcChecksum(&checksum, sizeof checksum, identity);
  }
  return identity;
}

bool Sources::untouchedSince(std::chrono::system_clock::time_point time) const {
  return llvm::all_of(files, [&](const File &file) {
    struct stat status{};
    return file.checksum && stat(file.path.c_str(), &status) == 0 &&
           std::chrono::seconds(status.st_ctim.tv_sec) +
                   std::chrono::nanoseconds(status.st_ctim.tv_nsec) <=
               time.time_since_epoch();
  });
}

std::string Sources::serialize() const {
  std::string text;
  for (const File &file : files)
    text += std::to_string(file.checksum.value_or(0)) + ' ' + file.path + '\0';
  return text;
}

llvm::StringRef Sources::modelPathIn(llvm::StringRef serialized) {
  return serialized.split('\0').first.split(' ').second;
}

// Where a file of the model at `from` lies for the model at `to`. External weights are looked for
// beside the name that a model is given by, even if that is a link.
static std::string relocate(llvm::StringRef file, llvm::StringRef from, llvm::StringRef to) {
  if (file == from)
    return to.str();
  file.consume_front(llvm::sys::path::parent_path(from));
  llvm::SmallString<128> path = llvm::sys::path::parent_path(to);
  llvm::sys::path::append(path, file.ltrim('/'));
  return path.str().str();
}

bool Sources::stillHold(llvm::StringRef serialized, llvm::StringRef modelPath, int32_t threads,
                        ChecksumMemo &memo) {
  llvm::SmallVector<llvm::StringRef> records;
  serialized.split(records, '\0', -1, /*KeepEmpty=*/false);
  std::vector<std::string> paths;
  std::vector<uint64_t> checksums;
  for (llvm::StringRef record : records) {
    auto [number, path] = record.split(' ');
    if (number.getAsInteger(10, checksums.emplace_back()))
      return false;
    paths.push_back(relocate(path, modelPathIn(serialized), modelPath));
  }
  return !paths.empty() &&
         llvm::equal(Sources(paths, threads, &memo).files, checksums,
                     [](const File &file, uint64_t checksum) { return file.checksum == checksum; });
}

} // namespace mlc
