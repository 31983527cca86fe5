#include "tasks/tokenizer/byte_level.h"

#include "tasks/tokenizer/unicode.h"
#include "llvm/ADT/STLExtras.h"

#include <array>

using namespace llvm;

namespace mlc::tasks {
namespace {

// A visible Latin-1 character stands for its own byte; the other bytes take those from U+0100 on.
constexpr std::array<int32_t, 256> byteCharacters = [] {
  std::array<int32_t, 256> characters{};
  int32_t spare = 0x100;
  for (int32_t byte = 0; byte < 256; ++byte) {
    bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

} // namespace

std::string encodeByteLevel(StringRef bytes) {
  std::string text;
  for (uint8_t byte : bytes.bytes())
    appendCharacter(text, byteCharacters[byte]);
  return text;
}

std::string decodeByteLevel(StringRef token) {
  std::string bytes;
  for (StringRef rest = token; !rest.empty();) {
    const int32_t *found = find(byteCharacters, takeCharacter(rest));
    if (found == byteCharacters.end())
      return token.str();
    bytes += static_cast<char>(found - byteCharacters.begin());
  }
  return bytes;
}

} // namespace mlc::tasks
