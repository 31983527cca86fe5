// Writing a whole file. Errors name it, and a tilde is expanded.
#ifndef MLC_CLI_IO_OUTPUT_FILE_H
#define MLC_CLI_IO_OUTPUT_FILE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace mlc::io {

// An earlier file at `path` stays whole unless all of the new one was written. "-" is standard
// output; a pipe, a device or an open file such as /dev/stdout is written where it stands.
llvm::Error writeFile(llvm::StringRef path,
                      llvm::function_ref<llvm::Error(llvm::raw_ostream &)> write);
// Fails if `writeFile` could not begin, so that no work is wasted.
llvm::Error checkWritable(llvm::StringRef path);

} // namespace mlc::io

#endif // MLC_CLI_IO_OUTPUT_FILE_H
