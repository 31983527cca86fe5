#include "tasks/tokenizer/pre_tokenizer.h"

#include "io/error.h"
#include "tasks/tokenizer/byte_level.h"
#include "tasks/tokenizer/pattern.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr StringLiteral punctuation = R"([\p{P}!-/:-@\[-`{-~])";
constexpr StringLiteral gpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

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

} // namespace

Metaspace::Metaspace(const io::Fields &fields)
    : mark(fields.text("replacement", "\u2581")),
      scheme(fields.flag("add_prefix_space", true) ? fields.text("prepend_scheme", "always")
                                                   : "never") {}

void PreTokenizer::addRewrite(const std::function<void(Word &)> &rewrite) {
  steps.emplace_back([rewrite](Word word, std::vector<Word> &out) {
    rewrite(out.emplace_back(std::move(word)));
    return Error::success();
  });
}

Error PreTokenizer::addSplit(Expected<Pattern> pattern, StringRef behaviorName, bool invert) {
  if (!pattern)
    return pattern.takeError();
  const Behavior *behavior =
      find_if(behaviors, [&](const auto &row) { return row.name == behaviorName; });
  if (behavior == std::end(behaviors))
    return io::failure("the splitting behavior '{0}' is not supported", behaviorName);
  steps.emplace_back(
      [pattern = *pattern, behavior, invert](const Word &word, std::vector<Word> &out) -> Error {
        Expected<std::vector<Span>> spans = pattern.cut(word.text);
        if (!spans)
          return spans.takeError();
        std::optional<bool> previous;
        for (const Span &span : *spans) {
          bool matches = span.matches != invert;
          if (previous && behavior->joins(*previous, matches))
            out.back().text += span.text;
          else if (!matches || behavior->keepsMatches)
            out.push_back({span.text.str(), word.isFirst && span.text.data() == word.text.data()});
          previous = matches;
        }
        return Error::success();
      });
  return Error::success();
}

void PreTokenizer::addByteLevel(const io::Fields &fields) {
  if (fields.flag("add_prefix_space", true))
    addRewrite([](Word &word) { word.text.insert(0, !word.text.starts_with(' '), ' '); });
  if (fields.flag("use_regex", true))
    cantFail(addSplit(Pattern::compile(gpt2Words), "Isolated"));
  addRewrite([](Word &word) { word.text = encodeByteLevel(word.text); });
  spellsBytes = true;
}

Error PreTokenizer::addMetaspace(const io::Fields &fields) {
  Metaspace space(fields);
  addRewrite([space](Word &word) {
    word.text = join(split(word.text, ' '), space.mark);
    if (!word.text.starts_with(space.mark) &&
        (space.scheme == "always" || (space.scheme == "first" && word.isFirst)))
      word.text.insert(0, space.mark);
  });
  if (!fields.flag("split", true))
    return Error::success();
  return addSplit(Pattern::literal(space.mark), "MergedWithNext");
}

Error PreTokenizer::add(const io::Fields &fields) {
  if (!fields)
    return Error::success();
  StringRef type = fields.text("type");
  if (type == "Sequence") {
    for (const json::Value &part : fields.list("pretokenizers"))
      if (Error error = add(part))
        return error;
    return Error::success();
  }
  if (type == "ByteLevel") {
    addByteLevel(fields);
    return Error::success();
  }
  if (type == "BertPreTokenizer") {
    cantFail(addSplit(Pattern::compile(R"(\s+)"), "Removed"));
    return addSplit(Pattern::compile(punctuation), "Isolated");
  }
  if (type == "Metaspace")
    return addMetaspace(fields);
  if (type == "CharDelimiterSplit")
    return addSplit(Pattern::literal(fields.text("delimiter")), "Removed");
  if (type == "Split")
    return addSplit(Pattern::create(fields["pattern"]), fields.text("behavior"),
                    fields.flag("invert"));
  if (type == "Digits")
    return addSplit(Pattern::compile(R"(\p{N})"),
                    fields.flag("individual_digits") ? "Isolated" : "Contiguous");
  if (type == "Punctuation")
    return addSplit(Pattern::compile(punctuation), fields.text("behavior", "Isolated"));
  if (type == "WhitespaceSplit")
    return addSplit(Pattern::compile(R"(\s+)"), "Removed");
  if (type == "Whitespace")
    return addSplit(Pattern::compile(formatv(R"([{0}]+|[^{0}\s]+)", wordCharacters).str()),
                    "Removed", /*invert=*/true);
  return io::failure("the pre-tokenizer '{0}' is not supported", type);
}

Expected<std::vector<Word>> PreTokenizer::apply(Word text) const {
  std::vector<Word> words;
  if (!text.text.empty())
    words.push_back(std::move(text));
  for (const auto &step : steps) {
    std::vector<Word> next;
    for (Word &word : words)
      if (Error error = step(std::move(word), next))
        return error;
    erase_if(next, [](const Word &word) { return word.text.empty(); });
    words = std::move(next);
  }
  return words;
}

} // namespace mlc::tasks
