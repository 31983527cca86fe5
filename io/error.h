// Short ways to make the errors that a user reads.
#ifndef MLC_IO_ERROR_H
#define MLC_IO_ERROR_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlc::io {

template <typename... Arguments>
llvm::Error failure(const char *format, const Arguments &...arguments) {
  return llvm::createStringError(llvm::formatv(format, arguments...).str());
}

// Puts "SUBJECT: " in front of an error.
template <typename T>
llvm::Expected<T> about(llvm::StringRef subject, llvm::Expected<T> result) {
  if (result)
    return result;
  return failure("{0}: {1}", subject, llvm::toString(result.takeError()));
}

} // namespace mlc::io

#endif // MLC_IO_ERROR_H
