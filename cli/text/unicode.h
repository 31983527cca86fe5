// UTF-8, a character at a time.
#ifndef MLC_CLI_TEXT_UNICODE_H
#define MLC_CLI_TEXT_UNICODE_H

#include "llvm/ADT/StringRef.h"

#include <utf8proc.h>

#include <string>

namespace mlc::text {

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

} // namespace mlc::text

#endif // MLC_CLI_TEXT_UNICODE_H
