// Reading a mapping past the end of its file raises SIGBUS, and any process may truncate the file.
#ifndef MLC_FRONTEND_SUPPORT_TRUNCATION_GUARD_H
#define MLC_FRONTEND_SUPPORT_TRUNCATION_GUARD_H

#include "llvm/ADT/StringRef.h"

#include <atomic>

namespace mlc {

// While it lives, what is cut off `mapping` reads as zeros, and sets `wasCut`.
//
// The process's handler of SIGBUS is replaced for as long as there is any guard. It still gets
// every signal that is not about a guarded mapping.
class TruncationGuard {
public:
  TruncationGuard(llvm::StringRef mapping, std::atomic<bool> &wasCut);
  TruncationGuard(const TruncationGuard &) = delete;
  TruncationGuard &operator=(const TruncationGuard &) = delete;
  ~TruncationGuard();

  struct Slot;

private:
  Slot *slot;
};

} // namespace mlc

#endif // MLC_FRONTEND_SUPPORT_TRUNCATION_GUARD_H
