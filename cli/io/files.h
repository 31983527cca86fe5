// Whole files in and out. Errors name the file.
#ifndef MLC_CLI_IO_FILES_H
#define MLC_CLI_IO_FILES_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <string>

namespace mlc::io {

// A shell leaves the tilde in "@~/x.npy" alone, so the functions below expand it.
std::string expandTilde(llvm::StringRef path);

// "-" is standard input.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(llvm::StringRef path);

// Reads UTF-8, or UTF-16 with a byte order mark, as UTF-8 without the mark.
llvm::Expected<std::string> readTextFile(llvm::StringRef path);

// An earlier file at `path` stays whole unless all of the new one was written. "-" is standard
// output; a pipe, a device or an open file such as /dev/stdout is written where it stands.
llvm::Error writeFile(llvm::StringRef path,
                      llvm::function_ref<llvm::Error(llvm::raw_ostream &)> write);
// Fails if `writeFile` could not begin, so that no work is wasted.
llvm::Error checkWritable(llvm::StringRef path);

// ".npy" for "A.NPY".
std::string extensionOf(llvm::StringRef path);

} // namespace mlc::io

#endif // MLC_CLI_IO_FILES_H
