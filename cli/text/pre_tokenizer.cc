#include "cli/io/error.h"
#include "cli/text/pattern.h"
#include "cli/text/stages.h"
#include "cli/text/unicode.h"

#include <array>

using namespace llvm;

namespace mlc::text {
namespace {

constexpr StringLiteral punctuation = R"([\p{P}!-/:-@\[-`{-~])";
constexpr StringLiteral gpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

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

// What becomes of the matches: whether they are kept, and whether a span joins the one before it.
struct Behavior {
  StringLiteral name;
  bool keepsMatches;
  bool (*joins)(bool previousMatches, bool matches);
};

constexpr Behavior behaviors[] = {
    {"Removed", false, [](bool, bool) { return false; }},
    {"Isolated", true, [](bool, bool) { return false; }},
    {"Contiguous", true, [](bool previous, bool matches) { return previous == matches; }},
    {"MergedWithPrevious", true, [](bool previous, bool matches) { return !previous && matches; }},
    {"MergedWithNext", true, [](bool previous, bool matches) { return previous && !matches; }},
};

Error addSplit(Stages &stages, Expected<Pattern> pattern, StringRef name, bool invert = false) {
  if (!pattern)
    return pattern.takeError();
  const Behavior *behavior = find_if(behaviors, [&](const auto &row) { return row.name == name; });
  if (behavior == std::end(behaviors))
    return io::failure("the splitting behavior '{0}' is not supported", name);
  stages.emplace_back([pattern = *pattern, behavior, invert](StringRef text, Pieces &out) -> Error {
    Expected<std::vector<Span>> spans = pattern.cut(text);
    if (!spans)
      return spans.takeError();
    std::optional<bool> previous;
    for (const Span &span : *spans) {
      bool matches = span.matches != invert;
      if (previous && behavior->joins(*previous, matches))
        out.back() += span.text;
      else if (!matches || behavior->keepsMatches)
        out.push_back(span.text.str());
      previous = matches;
    }
    return Error::success();
  });
  return Error::success();
}

void addByteLevel(Stages &stages, const Fields &fields) {
  if (fields.flag("add_prefix_space", true))
    stages.emplace_back([](StringRef text, Pieces &out) {
      out.push_back((text.starts_with(" ") ? "" : " ") + text.str());
      return Error::success();
    });
  if (fields.flag("use_regex", true))
    cantFail(addSplit(stages, Pattern::compile(gpt2Words), "Isolated"));
  stages.emplace_back([](StringRef text, Pieces &out) {
    std::string &result = out.emplace_back();
    for (uint8_t byte : text.bytes())
      appendCharacter(result, byteCharacters[byte]);
    return Error::success();
  });
}

} // namespace

Error addPreTokenizer(Stages &stages, const Fields &fields) {
  if (!fields)
    return Error::success();
  StringRef type = fields.text("type");
  if (type == "Sequence") {
    for (const json::Value &part : fields.list("pretokenizers"))
      if (Error error = addPreTokenizer(stages, part))
        return error;
    return Error::success();
  }
  if (type == "ByteLevel") {
    addByteLevel(stages, fields);
    return Error::success();
  }
  if (type == "BertPreTokenizer") {
    cantFail(addSplit(stages, Pattern::compile(R"(\s+)"), "Removed"));
    return addSplit(stages, Pattern::compile(punctuation), "Isolated");
  }
  if (type == "Split")
    return addSplit(stages, Pattern::create(fields["pattern"]), fields.text("behavior"),
                    fields.flag("invert"));
  if (type == "Digits")
    return addSplit(stages, Pattern::compile(R"(\p{N})"),
                    fields.flag("individual_digits") ? "Isolated" : "Contiguous");
  if (type == "Punctuation")
    return addSplit(stages, Pattern::compile(punctuation), fields.text("behavior", "Isolated"));
  if (type == "WhitespaceSplit")
    return addSplit(stages, Pattern::compile(R"(\s+)"), "Removed");
  if (type == "Whitespace")
    return addSplit(stages, Pattern::compile(formatv(R"([{0}]+|[^{0}\s]+)", wordCharacters).str()),
                    "Removed", /*invert=*/true);
  return io::failure("the pre-tokenizer '{0}' is not supported", type);
}

bool isByteLevel(const Fields &preTokenizer) {
  return preTokenizer.text("type") == "ByteLevel" ||
         any_of(preTokenizer.list("pretokenizers"), isByteLevel);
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

} // namespace mlc::text
