#include "tasks/tokenizer/tokenizer.h"

#include "io/error.h"
#include "tasks/mlc_tasks.h"
#include "tasks/tokenizer/unicode.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// A noncharacter, which Unicode leaves to programs. In escaped text, it stands for nothing alone,
// and for itself when doubled.
constexpr StringLiteral escapeMark = "\uFDD0";

// The first files did not name their model.
StringRef kindOf(const io::Fields &model) {
  if (model["merges"].getAsArray())
    return model.text("type", "BPE");
  if (model["vocab"].getAsArray())
    return model.text("type", "Unigram");
  return model.text("type", model.integer("max_input_chars_per_word") ? "WordPiece" : "unknown");
}

std::string unescape(StringRef text) {
  std::string result;
  while (!text.empty()) {
    auto [before, after] = text.split(escapeMark);
    result += before;
    if (after.consume_front(escapeMark))
      result += escapeMark;
    text = after;
  }
  return result;
}

void shorten(MutableArrayRef<Ids> texts, size_t room, bool keepsEnd) {
  auto keep = [&](Ids &ids, size_t count) {
    ids = keepsEnd ? ArrayRef(ids).take_back(count) : ArrayRef(ids).take_front(count);
  };
  if (texts.size() == 1)
    return keep(texts.front(), room);
  size_t shorter = texts[0].size() > texts[1].size();
  if (texts[0].size() + texts[1].size() > room)
    keep(texts[shorter], room / 2);
  keep(texts[1 - shorter], room - texts[shorter].size());
}

} // namespace

Error checkText(StringRef text) {
  if (text.size() > MLC_MAX_TEXT_BYTES)
    return io::failure("the text has {0} bytes, but the most is {1}", text.size(),
                       MLC_MAX_TEXT_BYTES);
  if (size_t offset = 0; !json::isUTF8(text, &offset))
    return io::failure("the text is not UTF-8 at byte {0}", offset);
  return Error::success();
}

Expected<Tokenizer> Tokenizer::create(const io::Fields &file) {
  Tokenizer tokenizer;
  if (Error error = tokenizer.readModel(file["model"]))
    return error;
  if (Error error = tokenizer.normalizer.add(file["normalizer"]))
    return error;
  if (Error error = tokenizer.preTokenizer.add(file["pre_tokenizer"]))
    return error;
  if (Error error = tokenizer.readAddedTokens(file.list("added_tokens")))
    return error;
  if (Error error = tokenizer.postProcessor.read(file["post_processor"]))
    return error;
  tokenizer.readDecoder(file);
  return tokenizer;
}

// It is an object of ids or, for Unigram, a list of tokens with their scores.
Error Tokenizer::readVocabulary(const io::Fields &model) {
  const json::Object *byToken = model["vocab"].getAsObject();
  ArrayRef<json::Value> byId = model.list("vocab");
  size_t size = byToken ? byToken->size() : byId.size();
  if (size == 0 || (kindOf(model) == "Unigram") == (byToken != nullptr))
    return io::failure("the tokenizer has no vocabulary");
  vocabulary = std::make_unique<Vocabulary>(size);
  spellings.reserve(size);
  auto add = [&](StringRef token, int32_t id) {
    spellings[id] = vocabulary->insert_or_assign(token, id).first->first();
  };
  for (auto [id, entry] : enumerate(byId)) {
    const json::Array *pair = entry.getAsArray();
    std::optional<StringRef> token =
        pair && !pair->empty() ? pair->front().getAsString() : std::nullopt;
    if (!token)
      return io::failure("token {0} of the vocabulary has no text", id);
    add(*token, static_cast<int32_t>(id));
  }
  if (byToken)
    for (const auto &[token, value] : *byToken) {
      Expected<int32_t> id = readId(value, token);
      if (!id)
        return id.takeError();
      add(token, *id);
    }
  return Error::success();
}

Error Tokenizer::readModel(const io::Fields &model) {
  StringRef kind = kindOf(model);
  auto *create = kind == "BPE"         ? createBytePairEncoder
                 : kind == "Unigram"   ? createUnigramEncoder
                 : kind == "WordPiece" ? createWordPieceEncoder
                                       : nullptr;
  if (!create)
    return io::failure("the tokenizer is {0}, but only BPE, Unigram and WordPiece are supported",
                       kind);
  if (Error error = readVocabulary(model))
    return error;
  return create(model, *vocabulary).moveInto(encodeWord);
}

Error Tokenizer::readAddedTokens(ArrayRef<json::Value> tokens) {
  for (io::Fields fields : tokens) {
    StringRef content = fields.text("content");
    Expected<int32_t> id = readId(fields["id"], content);
    if (!id)
      return id.takeError();
    bool special = fields.flag("special");
    bool normalized = fields.flag("normalized", !special);
    AddedToken token{content.str(), *id, fields.flag("single_word"), fields.flag("lstrip"),
                     fields.flag("rstrip")};
    if (special) {
      specialTokens.add(token);
      spellings.erase(*id);
    } else {
      spellings[*id] = addedSpellings.insert_or_assign(content, *id).first->first();
    }
    if (normalized)
      if (Error error = normalizer.apply(content).moveInto(token.content))
        return error;
    (normalized ? normalizedTokens : rawTokens).add(std::move(token));
  }
  return Error::success();
}

// Without a decoder, spelled bytes are still bytes, and other tokens are words or their pieces.
void Tokenizer::readDecoder(const io::Fields &file) {
  json::Value usual =
      json::Object{{"type", preTokenizer.isByteLevel() ? "ByteLevel" : "WordPiece"},
                   {"prefix", file.part("model").text("continuing_subword_prefix", "##")},
                   {"cleanup", false}};
  whyNoDetokenizer = toString(detokenizer.add(file.part("decoder") ? file["decoder"] : usual));
}

// The vocabulary may hold special tokens too, so the word is cut inside each.
void Tokenizer::encodeWithoutSpecialTokens(StringRef word, Ids &ids) const {
  for (size_t start = 0, end = 0; end < word.size();) {
    bool startsSpecial = specialTokens.longestAt(word.substr(end)) != nullptr;
    end += firstCharacter(word.substr(end)).size();
    if (startsSpecial || end == word.size())
      encodeWord(word.slice(std::exchange(start, end), end), ids);
  }
}

Expected<Ids> Tokenizer::encodeBare(StringRef text, bool isEscaped) const {
  if (Error error = checkText(text))
    return error;
  Ids ids;
  auto encodeRaw = [&](StringRef raw) -> Error {
    Expected<std::string> normalized = normalizer.apply(raw);
    Expected<std::string> start = normalizer.apply(firstCharacter(raw));
    if (!normalized || !start)
      return joinErrors(normalized.takeError(), start.takeError());
    // Where the normalizer drops the first character, no word is first.
    bool startsText = raw.data() == text.data() && !start->empty();
    return normalizedTokens.encode(*normalized, ids, [&](StringRef part) -> Error {
      Expected<std::vector<Word>> words =
          preTokenizer.apply({isEscaped ? unescape(part) : part.str(),
                              startsText && part.data() == normalized->data()});
      if (!words)
        return words.takeError();
      for (const Word &word : *words)
        isEscaped ? encodeWithoutSpecialTokens(word.text, ids) : encodeWord(word.text, ids);
      return Error::success();
    });
  };
  if (Error error = rawTokens.encode(text, ids, encodeRaw))
    return error;
  return ids;
}

Expected<Encoding> Tokenizer::encode(ArrayRef<StringRef> texts, Truncation truncation) const {
  SmallVector<Ids, 2> bare;
  for (StringRef text : texts)
    if (Error error = encodeBare(text, /*isEscaped=*/false).moveInto(bare.emplace_back()))
      return error;
  int64_t room = truncation.maxTokens - postProcessor.countSpecialTokens(texts.size());
  if (room < 0)
    return io::failure("{0} tokens leave no room for a text", truncation.maxTokens);
  shorten(bare, room, truncation.keepsEnd);
  return postProcessor.apply(bare);
}

std::string Tokenizer::escape(StringRef text) const {
  std::string result;
  while (!text.empty()) {
    StringRef character = firstCharacter(text);
    result += character;
    if (character == escapeMark || specialTokens.longestAt(text))
      result += escapeMark;
    text = text.drop_front(character.size());
  }
  return result;
}

Expected<Ids> Tokenizer::encodeEscaped(StringRef text) const {
  return encodeBare(text, /*isEscaped=*/true);
}

std::optional<int64_t> Tokenizer::findSpecialToken(StringRef text) const {
  const AddedToken *token = text.empty() ? nullptr : specialTokens.longestAt(text);
  return token && token->content == text ? std::optional(token->id) : std::nullopt;
}

Expected<std::string> Tokenizer::decode(int64_t id, bool isFirst) const {
  if (!whyNoDetokenizer.empty())
    return io::failure("{0}", whyNoDetokenizer);
  if (isSilent(id))
    return "";
  StringRef spelling = spellings.at(id);
  auto added = addedSpellings.find(spelling);
  return detokenizer.apply(
      {spelling.str(), isFirst, added != addedSpellings.end() && added->second == id});
}

} // namespace mlc::tasks
