// Reading whole files. Errors name the file.
#ifndef MLC_IO_FILES_H
#define MLC_IO_FILES_H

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

// ".npy" for "A.NPY".
std::string extensionOf(llvm::StringRef path);

} // namespace mlc::io

#endif // MLC_IO_FILES_H
