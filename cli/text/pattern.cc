#include "cli/text/pattern.h"

#include "cli/io/error.h"
#include "llvm/ADT/StringExtras.h"

#include <pcre2.h>

using namespace llvm;

namespace mlc::text {
namespace {

std::string messageOf(int error) {
  PCRE2_UCHAR text[256] = {};
  pcre2_get_error_message(error, text, sizeof(text));
  return reinterpret_cast<char *>(text);
}

// PCRE2's `\s` also takes U+180E, which Unicode no longer counts as space.
std::string withUnicodeSpace(StringRef expression) {
  std::string result;
  while (!expression.empty()) {
    StringRef unit = expression.take_front(expression.front() == '\\' ? 2 : 1);
    result += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
    expression = expression.drop_front(unit.size());
  }
  return result;
}

} // namespace

Expected<Pattern> Pattern::compile(StringRef expression) {
  std::string source = withUnicodeSpace(expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Pattern pattern;
  pattern.code = {pcre2_compile(StringRef(source).bytes_begin(), source.size(),
                                PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset,
                                nullptr),
                  pcre2_code_free};
  if (!pattern.code)
    return io::failure("the pattern '{0}' is malformed: {1}", expression.take_front(200),
                       messageOf(error));
  return pattern;
}

Expected<Pattern> Pattern::create(const Fields &fields) {
  if (fields["Regex"].getAsString())
    return compile(fields.text("Regex"));
  if (fields["String"].getAsString())
    return compile(quote(fields.text("String")));
  return io::failure("a pattern has neither \"Regex\" nor \"String\"");
}

std::string Pattern::quote(StringRef literal) {
  std::string result;
  for (char byte : literal) {
    if (isPunct(byte))
      result += '\\';
    result += byte;
  }
  return result;
}

Expected<std::vector<Span>> Pattern::cut(StringRef text) const {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<Span> spans;
  size_t position = 0;
  while (position < text.size()) {
    int status = pcre2_match(code.get(), text.bytes_begin(), text.size(), position,
                             PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH)
      break;
    if (status < 0)
      return io::failure("a pattern of the tokenizer failed: {0}", messageOf(status));
    const PCRE2_SIZE *range = pcre2_get_ovector_pointer(match.get());
    if (range[0] > position)
      spans.push_back({text.slice(position, range[0]), false});
    spans.push_back({text.slice(range[0], range[1]), true});
    position = range[1];
  }
  if (position < text.size())
    spans.push_back({text.substr(position), false});
  return spans;
}

} // namespace mlc::text
