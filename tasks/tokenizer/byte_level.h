// GPT-2's way of spelling each byte as a visible character.
#ifndef MLC_TASKS_TOKENIZER_BYTE_LEVEL_H
#define MLC_TASKS_TOKENIZER_BYTE_LEVEL_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlc::tasks {

std::string encodeByteLevel(llvm::StringRef bytes);
// A token with any other character is left as it is.
std::string decodeByteLevel(llvm::StringRef token);

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_BYTE_LEVEL_H
