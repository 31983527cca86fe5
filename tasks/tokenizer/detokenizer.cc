#include "tasks/tokenizer/detokenizer.h"

#include "io/error.h"
#include "tasks/tokenizer/byte_level.h"
#include "tasks/tokenizer/pattern.h"
#include "tasks/tokenizer/pre_tokenizer.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

void replaceAll(std::string &text, StringRef from, StringRef to) {
  if (!from.empty())
    text = join(split(text, from), to);
}

void decodeByte(Spelling &token) {
  StringRef digits = token.text;
  uint8_t byte = 0;
  if (digits.size() == 6 && digits.consume_front("<0x") && digits.consume_back(">") &&
      !digits.getAsInteger(16, byte))
    token.text.assign(1, static_cast<char>(byte));
}

void joinWordPiece(Spelling &token, StringRef prefix) {
  if (token.isFirst)
    return;
  if (token.text.starts_with(prefix))
    token.text.erase(0, prefix.size());
  else
    token.text.insert(0, " ");
}

} // namespace

ArrayRef<std::pair<StringLiteral, StringLiteral>> straySpaces() {
  static constexpr std::pair<StringLiteral, StringLiteral> rows[] = {
      {" .", "."},     {" ?", "?"},   {" !", "!"},   {" ,", ","},     {" ' ", "'"},
      {" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  return rows;
}

void removeStraySpaces(std::string &text) {
  for (auto [from, to] : straySpaces())
    replaceAll(text, from, to);
}

void Detokenizer::addRewrite(const std::function<void(Spelling &)> &rewrite) {
  steps.emplace_back([rewrite](Spelling &token) {
    rewrite(token);
    return Error::success();
  });
}

Error Detokenizer::addReplacement(const io::Fields &fields) {
  Expected<Pattern> pattern = Pattern::create(fields["pattern"]);
  if (!pattern)
    return pattern.takeError();
  steps.emplace_back([pattern = *pattern, with = fields.text("content").str()](Spelling &token) {
    return json::isUTF8(token.text) ? pattern.replace(token.text, with) : Error::success();
  });
  return Error::success();
}

Error Detokenizer::addStrip(const io::Fields &fields) {
  if (fields.integer("stop").value_or(0) != 0)
    return io::failure("a decoder that strips the end of a text is not supported");
  addRewrite([content = fields.text("content").str(), count = fields.integer("start").value_or(0),
              onlyFirst = isFused](Spelling &token) {
    if (content.empty() || (onlyFirst && !token.isFirst))
      return;
    for (int64_t done = 0; done < count && token.text.starts_with(content); ++done)
      token.text.erase(0, content.size());
  });
  return Error::success();
}

Error Detokenizer::add(const io::Fields &fields) {
  StringRef type = fields.text("type");
  if (type == "Sequence") {
    for (const json::Value &part : fields.list("decoders"))
      if (Error error = add(part))
        return error;
  } else if (type == "ByteLevel") {
    addRewrite([](Spelling &token) {
      if (!token.isAdded)
        token.text = decodeByteLevel(token.text);
    });
    isFused = true;
  } else if (type == "Metaspace") {
    addRewrite([space = Metaspace(fields)](Spelling &token) {
      replaceAll(token.text, space.mark, token.isFirst && space.scheme != "never" ? "" : " ");
    });
  } else if (type == "WordPiece") {
    addRewrite([prefix = fields.text("prefix", "##").str()](Spelling &token) {
      joinWordPiece(token, prefix);
    });
    if (fields.flag("cleanup", true))
      addRewrite([](Spelling &token) { removeStraySpaces(token.text); });
  } else if (type == "BPEDecoder") {
    addRewrite([suffix = fields.text("suffix", "</w>").str()](Spelling &token) {
      replaceAll(token.text, suffix, " ");
    });
  } else if (type == "ByteFallback") {
    addRewrite(decodeByte);
  } else if (type == "Fuse") {
    isFused = true;
  } else if (type == "Replace") {
    return addReplacement(fields);
  } else if (type == "Strip") {
    return addStrip(fields);
  } else {
    return io::failure("the decoder '{0}' is not supported", type);
  }
  return Error::success();
}

Expected<std::string> Detokenizer::apply(Spelling token) const {
  for (const auto &step : steps)
    if (Error error = step(token))
      return error;
  return std::move(token.text);
}

} // namespace mlc::tasks
