#include "tasks/tokenizer/normalizer.h"

#include "io/error.h"
#include "tasks/tokenizer/byte_level.h"
#include "tasks/tokenizer/character_map.h"
#include "tasks/tokenizer/pattern.h"
#include "tasks/tokenizer/unicode.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr std::pair<StringLiteral, NormalForm> normalForms[] = {{"NFC", NormalForm::C},
                                                                {"NFD", NormalForm::D},
                                                                {"NFKC", NormalForm::KC},
                                                                {"NFKD", NormalForm::KD}};

// The blocks that BERT treats as words. It starts the last one at 2B920, not 2B820.
constexpr std::pair<int32_t, int32_t> ideographs[] = {
    {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F}, {0x2F800, 0x2FA1F}, {0x2B920, 0x2CEAF}};

std::string spaceIdeographs(StringRef text) {
  std::string result;
  while (!text.empty()) {
    int32_t character = takeCharacter(text);
    bool isIdeograph = any_of(ideographs, [&](const auto &block) {
      return block.first <= character && character <= block.second;
    });
    result.append(isIdeograph, ' ');
    appendCharacter(result, character);
    result.append(isIdeograph, ' ');
  }
  return result;
}

} // namespace

void Normalizer::addFunction(const std::function<std::string(StringRef)> &function) {
  steps.emplace_back([function](std::string &text) {
    text = function(text);
    return Error::success();
  });
}

Error Normalizer::addReplacement(Expected<Pattern> pattern, StringRef replacement) {
  if (!pattern)
    return pattern.takeError();
  steps.emplace_back([pattern = *pattern, with = replacement.str()](std::string &text) {
    return pattern.replace(text, with);
  });
  return Error::success();
}

void Normalizer::addBuiltInReplacement(StringRef expression, StringRef replacement) {
  cantFail(addReplacement(Pattern::compile(expression), replacement));
}

void Normalizer::addBert(const io::Fields &fields) {
  if (fields.flag("clean_text", true)) {
    addBuiltInReplacement(R"([\p{Cc}\p{Cf}\p{Co}\x{FFFD}&&[^\t\n\r]])", "");
    addBuiltInReplacement(R"([\s&&[^ ]])", " ");
  }
  if (fields.flag("handle_chinese_chars", true))
    addFunction(spaceIdeographs);
  bool lower = fields.flag("lowercase", true);
  if (fields.flag("strip_accents", lower)) {
    addFunction([](StringRef text) { return toNormalForm(text, NormalForm::D); });
    addBuiltInReplacement(R"(\p{Mn})", "");
  }
  if (lower)
    addFunction(toLowercase);
}

Error Normalizer::addCharacterMap(const io::Fields &fields) {
  StringRef base64 = fields.text("precompiled_charsmap");
  if (base64.empty())
    return Error::success();
  Expected<CharacterMap> map = CharacterMap::create(base64);
  if (!map)
    return map.takeError();
  addFunction([map = std::move(*map)](StringRef text) { return map.apply(text); });
  return Error::success();
}

Error Normalizer::add(const io::Fields &fields) {
  if (!fields)
    return Error::success();
  StringRef type = fields.text("type");
  const auto *form = find_if(normalForms, [&](const auto &row) { return row.first == type; });
  if (form != std::end(normalForms)) {
    addFunction([form](StringRef text) { return toNormalForm(text, form->second); });
  } else if (type == "Sequence") {
    for (const json::Value &part : fields.list("normalizers"))
      if (Error error = add(part))
        return error;
  } else if (type == "BertNormalizer") {
    addBert(fields);
  } else if (type == "Lowercase") {
    addFunction(toLowercase);
  } else if (type == "ByteLevel") {
    addFunction(encodeByteLevel);
  } else if (type == "Prepend") {
    addFunction([start = fields.text("prepend").str()](StringRef text) {
      return text.empty() ? "" : start + text.str();
    });
  } else if (type == "StripAccents") {
    addBuiltInReplacement(R"(\p{M})", "");
  } else if (type == "Strip") {
    if (fields.flag("strip_left"))
      addBuiltInReplacement(R"(\A\s+)", "");
    // Without the look behind, each space of a long inner run would start a new attempt.
    if (fields.flag("strip_right"))
      addBuiltInReplacement(R"((?<!\s)\s++\z)", "");
  } else if (type == "Nmt") {
    addBuiltInReplacement(R"([\x{1}-\x{8}\x{B}\x{E}-\x{1F}\x{7F}\x{8F}\x{9F}])", "");
    addBuiltInReplacement(
        R"([\t\n\f\r\x{1680}\x{200B}-\x{200F}\x{2028}\x{2029}\x{2581}\x{FEFF}\x{FFFD}])", " ");
  } else if (type == "Precompiled") {
    return addCharacterMap(fields);
  } else if (type == "Replace") {
    return addReplacement(Pattern::create(fields["pattern"]), fields.text("content"));
  } else {
    return io::failure("the normalizer '{0}' is not supported", type);
  }
  return Error::success();
}

Expected<std::string> Normalizer::apply(StringRef text) const {
  std::string result = text.str();
  for (const auto &step : steps)
    if (Error error = step(result))
      return error;
  return result;
}

} // namespace mlc::tasks
