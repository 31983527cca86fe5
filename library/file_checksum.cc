#include "library/file_checksum.h"

#include "frontend/support/guarded_file.h"
#include "runtime/checksum.h"

#include "llvm/Support/FileSystem.h"

namespace mlc {

std::optional<uint64_t> checksumOfFile(const std::string &path, int32_t threads, size_t tailBytes) {
  // Opening a pipe would disturb its writer.
  if (!llvm::sys::fs::is_regular_file(path))
    return std::nullopt;
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> file = openGuarded(path);
  // Going on without a source's checksum would give the model another identity.
  if (file.getError() == std::errc::not_enough_memory)
    throw std::bad_alloc();
  if (!file || (*file)->getBufferSize() < tailBytes)
    return std::nullopt;
  llvm::StringRef bytes = (*file)->getBuffer().drop_back(tailBytes);
  bool isMapped = (*file)->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap;
  return mlcChecksumBlocks(bytes.data(), std::ssize(bytes), threads, /*releases=*/isMapped);
}

} // namespace mlc
