#include "cli/io/error.h"
#include "cli/text/pattern.h"
#include "cli/text/stages.h"
#include "cli/text/unicode.h"

using namespace llvm;

namespace mlc::text {
namespace {

constexpr std::pair<StringLiteral, int> normalForms[] = {
    {"NFC", UTF8PROC_COMPOSE},
    {"NFD", UTF8PROC_DECOMPOSE},
    {"NFKC", UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
    {"NFKD", UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT},
};

// The blocks of ideographs that BERT treats as words. It starts the last one at 2B920, not 2B820.
constexpr StringLiteral ideograph =
    R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
    R"(\x{2A700}-\x{2B81F}\x{2F800}-\x{2FA1F}\x{2B920}-\x{2CEAF}])";

Stage normalForm(int options) {
  return [options](StringRef text, Pieces &out) -> Error {
    uint8_t *result = nullptr;
    utf8proc_ssize_t size =
        utf8proc_map(text.bytes_begin(), static_cast<utf8proc_ssize_t>(text.size()), &result,
                     static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE));
    if (size < 0)
      return io::failure("cannot normalize the text: {0}", utf8proc_errmsg(size));
    out.emplace_back(result, result + size);
    std::free(result);
    return Error::success();
  };
}

Error lowercase(StringRef text, Pieces &out) {
  std::string &result = out.emplace_back();
  while (!text.empty()) {
    int32_t character = takeCharacter(text);
    appendCharacter(result, utf8proc_tolower(character));
    // The only capital whose lower case is two characters.
    if (character == U'\u0130')
      appendCharacter(result, U'\u0307');
  }
  return Error::success();
}

// With `around`, the replacement goes on both sides of each match, which stays.
Error addReplacement(Stages &stages, Expected<Pattern> pattern, StringRef replacement,
                     bool around = false) {
  if (!pattern)
    return pattern.takeError();
  stages.emplace_back(
      [pattern = *pattern, with = replacement.str(), around](StringRef text, Pieces &out) -> Error {
        Expected<std::vector<Span>> spans = pattern.cut(text);
        if (!spans)
          return spans.takeError();
        std::string &result = out.emplace_back();
        for (auto [part, matches] : *spans)
          result += !matches ? part.str() : around ? with + part.str() + with : with;
        return Error::success();
      });
  return Error::success();
}

void addBertNormalizer(Stages &stages, const Fields &fields) {
  if (fields.flag("clean_text", true)) {
    cantFail(addReplacement(stages, Pattern::compile(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"),
                            ""));
    cantFail(addReplacement(stages, Pattern::compile(R"(\s)"), " "));
  }
  if (fields.flag("handle_chinese_chars", true))
    cantFail(addReplacement(stages, Pattern::compile(ideograph), " ", /*around=*/true));
  bool lower = fields.flag("lowercase", true);
  if (fields.flag("strip_accents", lower)) {
    stages.push_back(normalForm(UTF8PROC_DECOMPOSE));
    cantFail(addReplacement(stages, Pattern::compile(R"(\p{Mn})"), ""));
  }
  if (lower)
    stages.emplace_back(lowercase);
}

} // namespace

Error addNormalizer(Stages &stages, const Fields &fields) {
  if (!fields)
    return Error::success();
  StringRef type = fields.text("type");
  const auto *form = find_if(normalForms, [&](const auto &row) { return row.first == type; });
  if (form != std::end(normalForms)) {
    stages.push_back(normalForm(form->second));
  } else if (type == "Sequence") {
    for (const json::Value &part : fields.list("normalizers"))
      if (Error error = addNormalizer(stages, part))
        return error;
  } else if (type == "BertNormalizer") {
    addBertNormalizer(stages, fields);
  } else if (type == "Lowercase") {
    stages.emplace_back(lowercase);
  } else if (type == "StripAccents") {
    return addReplacement(stages, Pattern::compile(R"(\p{M})"), "");
  } else if (type == "Replace") {
    return addReplacement(stages, Pattern::create(fields["pattern"]), fields.text("content"));
  } else {
    return io::failure("the normalizer '{0}' is not supported", type);
  }
  return Error::success();
}

} // namespace mlc::text
