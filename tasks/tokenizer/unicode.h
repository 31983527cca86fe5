// UTF-8, a character at a time.
#ifndef MLC_TASKS_TOKENIZER_UNICODE_H
#define MLC_TASKS_TOKENIZER_UNICODE_H

#include "llvm/ADT/StringRef.h"

#include <utf8proc.h>

#include <string>

namespace mlc::tasks {

// Removes the first character of valid UTF-8, and returns it.
inline int32_t takeCharacter(llvm::StringRef &text) {
  int32_t character = 0;
  utf8proc_ssize_t size =
      utf8proc_iterate(text.bytes_begin(), static_cast<utf8proc_ssize_t>(text.size()), &character);
  text = text.drop_front(std::max<utf8proc_ssize_t>(size, 1));
  return character;
}

inline void appendCharacter(std::string &text, int32_t character) {
  uint8_t bytes[4];
  text.append(bytes, bytes + utf8proc_encode_char(character, bytes));
}

inline bool isContinuation(char byte) { return (byte & 0xC0) == 0x80; }

inline llvm::StringRef firstCharacter(llvm::StringRef text) {
  return text.take_front(1 + text.substr(1).take_while(isContinuation).size());
}

enum class NormalForm : uint8_t { C, D, KC, KD };

std::string toNormalForm(llvm::StringRef text, NormalForm form);
std::string toLowercase(llvm::StringRef text);

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_UNICODE_H
