#ifndef MLC_LIBRARY_COMPILED_OUTPUT_H
#define MLC_LIBRARY_COMPILED_OUTPUT_H

#include "compiler/compiler.h"
#include "runtime/mlc.h"

namespace mlc {

// Writes the file of a compiled model. `code` is its objects, linked.
MlcStatus writeCompiled(llvm::StringRef code, const CompiledModel &compiled, llvm::StringRef notes,
                        const char *path, bool durable);

} // namespace mlc

#endif // MLC_LIBRARY_COMPILED_OUTPUT_H
