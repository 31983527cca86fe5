#include "cli/text/tokenizer.h"

#include "cli/io/error.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace mlc::text {
namespace {

Expected<int32_t> idOf(const json::Value &value, StringRef token) {
  std::optional<int64_t> id = value.getAsInteger();
  if (!id || !isUInt<31>(*id))
    return io::failure("the token '{0}' has no valid id", token);
  return static_cast<int32_t>(*id);
}

// The first files did not name their model.
StringRef kindOf(const Fields &model) {
  if (model["merges"].getAsArray())
    return model.text("type", "BPE");
  if (model["vocab"].getAsArray())
    return model.text("type", "Unigram");
  return model.text("type", model.integer("max_input_chars_per_word") ? "WordPiece" : "unknown");
}

} // namespace

Expected<Tokenizer> Tokenizer::create(const Fields &file) {
  Tokenizer tokenizer;
  if (Error error = tokenizer.readModel(file["model"], file["pre_tokenizer"]))
    return error;
  if (Error error = addNormalizer(tokenizer.normalizer, file["normalizer"]))
    return error;
  if (Error error = addPreTokenizer(tokenizer.preTokenizer, file["pre_tokenizer"]))
    return error;
  if (Error error = tokenizer.readAddedTokens(file.list("added_tokens")))
    return error;
  if (Error error = tokenizer.readPostProcessor(file["post_processor"]))
    return error;
  return tokenizer;
}

Error Tokenizer::readModel(const Fields &model, const Fields &preTokenizer) {
  StringRef kind = kindOf(model);
  if (kind == "BPE" && !isByteLevel(preTokenizer))
    kind = "SentencePiece-style BPE";
  if (kind != "BPE" && kind != "WordPiece")
    return io::failure("the tokenizer is {0}, but only byte-level BPE and WordPiece are supported",
                       kind);
  const json::Object *entries = model["vocab"].getAsObject();
  if (!entries)
    return io::failure("the tokenizer has no vocabulary");
  vocabulary = std::make_unique<Vocabulary>(entries->size());
  for (const auto &[token, value] : *entries) {
    Expected<int32_t> id = idOf(value, token);
    if (!id)
      return id.takeError();
    spellings[*id] = vocabulary->try_emplace(token, *id).first->first();
  }
  if (kind == "BPE")
    return createBytePairEncoder(model, *vocabulary).moveInto(encodeWord);
  continuation = model.text("continuing_subword_prefix", "##");
  return createWordPieceEncoder(model, *vocabulary).moveInto(encodeWord);
}

Error Tokenizer::readAddedTokens(ArrayRef<json::Value> tokens) {
  for (Fields fields : tokens) {
    StringRef content = fields.text("content");
    Expected<int32_t> id = idOf(fields["id"], content);
    if (!id)
      return id.takeError();
    bool special = fields.flag("special");
    bool normalized = fields.flag("normalized", !special);
    AddedToken token{content.str(), *id, fields.flag("single_word"), fields.flag("lstrip"),
                     fields.flag("rstrip")};
    if (normalized)
      if (Error error = normalize(content).moveInto(token.content))
        return error;
    (normalized ? normalizedTokens : rawTokens).add(std::move(token));
    addedSpellings[*id] = special ? "" : content;
  }
  return Error::success();
}

Error Tokenizer::readPostProcessor(const Fields &fields) {
  StringRef type = fields.text("type");
  if (!fields || type == "ByteLevel")
    return Error::success();
  if (type == "TemplateProcessing")
    return readTemplate(fields);
  if (type == "Sequence") {
    for (const json::Value &part : fields.list("processors"))
      if (Error error = readPostProcessor(part))
        return error;
    return Error::success();
  }
  if (type != "BertProcessing" && type != "RobertaProcessing")
    return io::failure("the post-processor '{0}' is not supported", type);
  for (auto [key, side] : {std::pair("cls", &opening), std::pair("sep", &closing)}) {
    ArrayRef<json::Value> pair = fields.list(key);
    if (Error error =
            idOf(pair.size() == 2 ? pair[1] : nullptr, key).moveInto(side->emplace_back()))
      return error;
  }
  return Error::success();
}

Error Tokenizer::readTemplate(const Fields &fields) {
  std::vector<int64_t> *side = &opening;
  for (Fields item : fields.list("single")) {
    Fields sequence = item["Sequence"];
    Fields special = item["SpecialToken"];
    if ((sequence ? sequence : special).integer("type_id").value_or(0) != 0)
      return io::failure("a template that gives one text several token types is not supported");
    if (sequence) {
      side = &closing;
      continue;
    }
    StringRef name = special.text("id");
    ArrayRef<json::Value> ids = Fields(Fields(fields["special_tokens"])[name]).list("ids");
    if (ids.empty())
      return io::failure("the template's token '{0}' has no ids", name);
    for (const json::Value &value : ids)
      if (Error error = idOf(value, name).moveInto(side->emplace_back()))
        return error;
  }
  return Error::success();
}

Expected<std::string> Tokenizer::normalize(StringRef text) const {
  Expected<Pieces> pieces = runStages(normalizer, text);
  if (!pieces)
    return pieces.takeError();
  return join(*pieces, "");
}

Expected<std::vector<int64_t>> Tokenizer::encode(StringRef text) const {
  if (size_t offset = 0; !json::isUTF8(text, &offset))
    return io::failure("the text is not UTF-8 at byte {0}", offset);
  std::vector<int64_t> ids = opening;
  auto encodeNormalized = [&](StringRef part) -> Error {
    Expected<Pieces> words = runStages(preTokenizer, part);
    if (!words)
      return words.takeError();
    for (const std::string &word : *words)
      encodeWord(word, ids);
    return Error::success();
  };
  auto encodeRaw = [&](StringRef part) -> Error {
    Expected<std::string> normalized = normalize(part);
    if (!normalized)
      return normalized.takeError();
    return normalizedTokens.encode(*normalized, ids, encodeNormalized);
  };
  if (Error error = rawTokens.encode(text, ids, encodeRaw))
    return error;
  append_range(ids, closing);
  return ids;
}

std::string Tokenizer::decode(int64_t id) const {
  if (auto added = addedSpellings.find(id); added != addedSpellings.end())
    return added->second;
  StringRef token = spellings.lookup(id);
  if (!continuation)
    return decodeByteLevel(token);
  return token.empty() || token.consume_front(*continuation) ? token.str() : " " + token.str();
}

} // namespace mlc::text
