#include "io/json.h"

#include "io/error.h"
#include "io/files.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

namespace mlc::io {
namespace {

// Removes one escape from `text`, and gives what should stand for it. LLVM 22 misreads an escaped
// surrogate pair in every other plane, as for U+20000, so a pair becomes UTF-8 here.
std::string takeEscape(StringRef &text) {
  UTF16 pair[2] = {};
  std::string result;
  bool isPair = text.size() >= 12 && text.starts_with("\\u") && text.substr(6).starts_with("\\u") &&
                !text.substr(2, 4).getAsInteger(16, pair[0]) && pair[0] >> 10 == 0xD800 >> 10 &&
                !text.substr(8, 4).getAsInteger(16, pair[1]) &&
                convertUTF16ToUTF8String(pair, result);
  if (!isPair)
    result = text.take_front(2);
  text = text.substr(isPair ? 12 : 2);
  return result;
}

} // namespace

Expected<json::Value> parseJson(StringRef text, StringRef nan) {
  constexpr int maxDepth = 64;
  int64_t depth = 0;
  bool quoted = false;
  std::string checked;
  while (!text.empty()) {
    char byte = text.front();
    if (quoted && byte == '\\') {
      checked += takeEscape(text);
      continue;
    }
    if (!quoted && (byte == 'I' || byte == 'N') &&
        (text.consume_front("Infinity") || text.consume_front("NaN"))) {
      checked += byte == 'I' ? "1e999" : nan;
      continue;
    }
    if (byte == '"')
      quoted = !quoted;
    else if (!quoted && (byte == ']' || byte == '}'))
      --depth;
    else if (!quoted && (byte == '[' || byte == '{') && ++depth > maxDepth)
      return failure("JSON is nested more than {0} deep", maxDepth);
    checked += byte;
    text = text.drop_front();
  }
  return about("malformed JSON", json::parse(checked));
}

std::optional<int64_t> getInteger(const json::Value &value) {
  bool isHugeReal = !value.getAsUINT64() && value.getAsNumber() >= 0x1p63;
  return isHugeReal ? std::nullopt : value.getAsInteger();
}

Expected<json::Value> readJsonFile(StringRef path) {
  Expected<std::string> text = readTextFile(path);
  if (!text)
    return text.takeError();
  return about(path, parseJson(*text));
}

} // namespace mlc::io
