// A broken invariant is a fault of mlc's own. It stops the compiler, with exit status 70 in the
// command, and never becomes an empty value.
#ifndef MLC_COMPILER_SUPPORT_INVARIANT_H
#define MLC_COMPILER_SUPPORT_INVARIANT_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/ErrorHandling.h"

#include <optional>

namespace mlc {

// `invariant` follows the words "expected that".
inline void ensure(bool holds, const char *invariant) {
  if (!holds)
    llvm::report_fatal_error(llvm::Twine("expected that ") + invariant);
}

template <typename T>
T expect(std::optional<T> value, const char *invariant) {
  if (!value)
    llvm::report_fatal_error(llvm::Twine("expected that ") + invariant);
  return *std::move(value);
}

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_INVARIANT_H
