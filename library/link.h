// Links a model's objects into the shared object of a compiled file.
#ifndef MLC_LIBRARY_LINK_H
#define MLC_LIBRARY_LINK_H

#include "compiler/target/target.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlc {

// The result has no undefined symbol: what the objects call, they reach through `mlc_imports`.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects,
                                             const Target &target);

} // namespace mlc

#endif // MLC_LIBRARY_LINK_H
