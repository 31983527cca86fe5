// Lets one compilation serve every spelling of a model's path.
#ifndef MLC_LIBRARY_RESPELL_H
#define MLC_LIBRARY_RESPELL_H

#include "runtime/mlc.h"

#include "llvm/ADT/StringRef.h"

namespace mlc {

// Takes over `model`, and returns one whose errors in the file `from` name the file `to`, or null
// if there is no memory.
MlcModel *respellErrors(MlcModel *model, llvm::StringRef from, llvm::StringRef to);

} // namespace mlc

#endif // MLC_LIBRARY_RESPELL_H
