// Tells the `mlc` command why a large model was not cached. The load succeeds all the same, so the
// C API has no word of it.
#ifndef MLC_LIBRARY_UNCACHED_H
#define MLC_LIBRARY_UNCACHED_H

#include "llvm/ADT/StringRef.h"

namespace mlc {

// It may be called on any thread, and after the load has returned.
using UncachedListener = void (*)(llvm::StringRef modelPath, llvm::StringRef reason);

// Null unless the program sets it, which it must do before any load.
inline UncachedListener uncachedListener = nullptr;

} // namespace mlc

#endif // MLC_LIBRARY_UNCACHED_H
