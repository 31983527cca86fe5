#include "cli/io/json.h"

#include "cli/io/error.h"
#include "cli/io/files.h"

using namespace llvm;

namespace mlc::io {

Expected<json::Value> parseJson(StringRef text) {
  constexpr int maxDepth = 64;
  int64_t depth = 0;
  bool quoted = false;
  for (size_t index = 0; index < text.size(); ++index) {
    char byte = text[index];
    if (byte == '"')
      quoted = !quoted;
    else if (quoted)
      index += byte == '\\';
    else if (byte == ']' || byte == '}')
      --depth;
    else if ((byte == '[' || byte == '{') && ++depth > maxDepth)
      return failure("JSON is nested more than {0} deep", maxDepth);
  }
  return about("malformed JSON", json::parse(text));
}

Expected<json::Value> readJsonFile(StringRef path) {
  Expected<std::string> text = readTextFile(path);
  if (!text)
    return text.takeError();
  return about(path, parseJson(*text));
}

} // namespace mlc::io
