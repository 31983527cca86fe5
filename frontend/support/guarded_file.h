#ifndef MLC_FRONTEND_SUPPORT_GUARDED_FILE_H
#define MLC_FRONTEND_SUPPORT_GUARDED_FILE_H

#include "llvm/Support/MemoryBuffer.h"

namespace mlc {

// A file's bytes, on a 64-byte boundary. They stay readable whatever is done to the file, though
// they may change with it: the thread's FileWatch tells.
llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> openGuarded(llvm::StringRef path);

} // namespace mlc

#endif // MLC_FRONTEND_SUPPORT_GUARDED_FILE_H
