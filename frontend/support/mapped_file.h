// Read-only files in memory.
#ifndef MLC_FRONTEND_SUPPORT_MAPPED_FILE_H
#define MLC_FRONTEND_SUPPORT_MAPPED_FILE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>

namespace mlc {

using MappedFile = std::shared_ptr<llvm::MemoryBuffer>;

// Refuses a Git LFS pointer, which stands in for a file that was never fetched.
llvm::Expected<MappedFile> mapFile(llvm::StringRef path);

// Lets the system take back the pages of `part`. Reading them again fetches them from the file.
void releasePages(const llvm::MemoryBuffer &file, llvm::StringRef part);

} // namespace mlc

#endif // MLC_FRONTEND_SUPPORT_MAPPED_FILE_H
