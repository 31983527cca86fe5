#include "frontend/support/mapped_file.h"

#include "frontend/support/guarded_file.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

namespace mlc {

llvm::Expected<MappedFile> mapFile(llvm::StringRef path) {
  auto file = openGuarded(path);
  if (file.getError() == std::errc::not_enough_memory)
    llvm::report_bad_alloc_error("no memory for the model's file");
  if (!file)
    return llvm::createStringError("cannot read " + path + ": " + file.getError().message());
  if ((*file)->getBuffer().starts_with("version https://git-lfs."))
    return llvm::createStringError(
        path + " is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`");
  return MappedFile(std::move(*file));
}

void releasePages(const llvm::MemoryBuffer &file, llvm::StringRef part) {
  if (file.getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap)
    return;
  uint64_t page = llvm::sys::Process::getPageSizeEstimate();
  uint64_t skipped = llvm::offsetToAlignedAddr(part.data(), llvm::Align(page));
  if (part.size() >= skipped + page)
    madvise(const_cast<char *>(part.data()) + skipped, llvm::alignDown(part.size() - skipped, page),
            MADV_DONTNEED);
}

} // namespace mlc
