#include "tasks/tokenizer/character_map.h"

#include "io/error.h"
#include "tasks/tokenizer/unicode.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// Longer graphemes are replaced a character at a time.
constexpr size_t maxGraphemeBytes = 5;

uint32_t offsetOf(uint32_t unit) { return (unit >> 10) << (unit & 0x200 ? 8 : 0); }
uint32_t labelOf(uint32_t unit) { return unit & 0x800000FF; }
uint32_t valueOf(uint32_t unit) { return unit & 0x7FFFFFFF; }
bool hasLeaf(uint32_t unit) { return unit & 0x100; }

// `state` carries what the rules remember from one grapheme to the next.
StringRef takeGrapheme(StringRef &text, int32_t &state) {
  StringRef whole = text;
  for (int32_t last = takeCharacter(text); !text.empty();) {
    StringRef rest = text;
    int32_t next = takeCharacter(rest);
    if (utf8proc_grapheme_break_stateful(last, next, &state))
      break;
    last = next;
    text = rest;
  }
  return whole.drop_back(text.size());
}

} // namespace

Expected<CharacterMap> CharacterMap::create(StringRef base64) {
  std::vector<char> bytes;
  size_t trieBytes = 0;
  if (!errorToBool(decodeBase64(base64, bytes)) && bytes.size() >= 4)
    trieBytes = support::endian::read32le(bytes.data());
  if (trieBytes < 4 || trieBytes > bytes.size() - 4)
    return io::failure("the precompiled_charsmap is damaged");
  CharacterMap map;
  for (size_t at = 4; at <= trieBytes; at += 4)
    map.units.push_back(support::endian::read32le(&bytes[at]));
  map.replacements.assign(bytes.data() + 4 + trieBytes, bytes.data() + bytes.size());
  if (!json::isUTF8(map.replacements))
    return io::failure("the precompiled_charsmap is damaged");
  return map;
}

std::optional<StringRef> CharacterMap::find(StringRef key) const {
  uint32_t position = offsetOf(units.front());
  for (uint8_t byte : key.bytes()) {
    position ^= byte;
    if (byte == 0 || position >= units.size() || labelOf(units[position]) != byte)
      break;
    uint32_t unit = units[position];
    position ^= offsetOf(unit);
    if (hasLeaf(unit) && position < units.size())
      return StringRef(replacements)
          .substr(valueOf(units[position]))
          .drop_while(isContinuation)
          .split('\0')
          .first;
  }
  return std::nullopt;
}

std::string CharacterMap::apply(StringRef text) const {
  std::string result;
  for (int32_t state = 0; !text.empty();) {
    StringRef grapheme = takeGrapheme(text, state);
    if (auto whole = grapheme.size() <= maxGraphemeBytes ? find(grapheme) : std::nullopt) {
      result += *whole;
      continue;
    }
    while (!grapheme.empty()) {
      StringRef character = firstCharacter(grapheme);
      result += find(character).value_or(character);
      grapheme = grapheme.drop_front(character.size());
    }
  }
  return result;
}

} // namespace mlc::tasks
