#include "library/sources.h"

#include "runtime/checksum.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <sys/stat.h>

namespace mlc {

static std::optional<uint64_t> checksumOf(const std::string &path, int32_t threads) {
  if (!llvm::sys::fs::is_regular_file(path))
    return std::nullopt;
  auto buffer =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return std::nullopt;
  return mlcChecksumBlocks((*buffer)->getBufferStart(),
                           static_cast<int64_t>((*buffer)->getBufferSize()), threads);
}

Sources::Sources(llvm::ArrayRef<std::string> paths, int32_t threads) {
  for (const std::string &path : paths)
    files.push_back({path, checksumOf(path, threads)});
}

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

bool Sources::stillHold(llvm::StringRef serialized, llvm::StringRef modelPath, int32_t threads) {
  llvm::SmallVector<llvm::StringRef> records;
  serialized.split(records, '\0', -1, /*KeepEmpty=*/false);
  return !records.empty() && llvm::all_of(records, [&](llvm::StringRef record) {
    auto [number, path] = record.split(' ');
    uint64_t checksum = 0;
    return !number.getAsInteger(10, checksum) &&
           checksumOf(relocate(path, modelPathIn(serialized), modelPath), threads) == checksum;
  });
}

} // namespace mlc
