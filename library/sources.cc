#include "library/sources.h"

#include "frontend/support/guarded_file.h"
#include "runtime/checksum.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <sys/stat.h>

namespace mlc {

static llvm::ErrorOr<uint64_t> checksumOf(const std::string &path, int32_t threads) {
  // Opening a pipe would disturb its writer.
  if (!llvm::sys::fs::is_regular_file(path))
    return std::errc::invalid_argument;
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> file = openGuarded(path);
  if (!file)
    return file.getError();
  bool isMapped = (*file)->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap;
  return mlcChecksumBlocks((*file)->getBufferStart(), std::ssize((*file)->getBuffer()), threads,
                           /*releases=*/isMapped);
}

Sources::Sources(llvm::ArrayRef<std::string> paths, int32_t threads) {
  for (const std::string &path : paths) {
    llvm::ErrorOr<uint64_t> checksum = checksumOf(path, threads);
    // Going on without it would give the model another identity.
    if (checksum.getError() == std::errc::not_enough_memory)
      throw std::bad_alloc();
    files.push_back({path, checksum ? std::optional(*checksum) : std::nullopt});
  }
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
    llvm::ErrorOr<uint64_t> now =
        checksumOf(relocate(path, modelPathIn(serialized), modelPath), threads);
    return !number.getAsInteger(10, checksum) && now && *now == checksum;
  });
}

} // namespace mlc
