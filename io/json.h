// JSON from files that anyone may have written.
#ifndef MLC_IO_JSON_H
#define MLC_IO_JSON_H

#include "llvm/Support/JSON.h"

namespace mlc::io {

// Refuses nesting deep enough to exhaust the stack of LLVM's recursive parser. Takes Python's
// `Infinity`, and reads its `NaN` as the JSON in `nan`.
llvm::Expected<llvm::json::Value> parseJson(llvm::StringRef text, llvm::StringRef nan = "null");

// As getAsInteger, which overflows on 2^63 if that is spelled as a real number.
std::optional<int64_t> getInteger(const llvm::json::Value &value);

llvm::Expected<llvm::json::Value> readJsonFile(llvm::StringRef path);

} // namespace mlc::io

#endif // MLC_IO_JSON_H
