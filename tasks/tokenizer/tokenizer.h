// Hugging Face's tokenizer.json.
#ifndef MLC_TASKS_TOKENIZER_TOKENIZER_H
#define MLC_TASKS_TOKENIZER_TOKENIZER_H

#include "tasks/tokenizer/added_tokens.h"
#include "tasks/tokenizer/detokenizer.h"
#include "tasks/tokenizer/normalizer.h"
#include "tasks/tokenizer/post_processor.h"
#include "tasks/tokenizer/pre_tokenizer.h"
#include "tasks/tokenizer/subwords.h"
#include "llvm/ADT/DenseMap.h"

namespace mlc::tasks {

// Refuses what is not UTF-8, or is longer than MLC_MAX_TEXT_BYTES.
llvm::Error checkText(llvm::StringRef text);

struct Truncation {
  // With the special tokens. The longer text of a pair loses its tokens first.
  int64_t maxTokens = INT64_MAX;
  bool keepsEnd = false;
};

class Tokenizer {
public:
  // Refuses by name what it does not support. The file's padding and truncation are not used.
  static llvm::Expected<Tokenizer> create(const io::Fields &file);

  // One text or a pair, with the special tokens that the file puts around them.
  llvm::Expected<Encoding> encode(llvm::ArrayRef<llvm::StringRef> texts,
                                  Truncation truncation = {}) const;

  // Breaks up what `text` spells of special tokens, so that `encodeEscaped` takes it as plain text.
  std::string escape(llvm::StringRef text) const;
  // For what a template made of escaped texts. It adds no tokens of its own.
  llvm::Expected<Ids> encodeEscaped(llvm::StringRef text) const;

  // The special token that a text spells whole.
  std::optional<int64_t> findSpecialToken(llvm::StringRef text) const;
  // Special and unknown tokens add nothing to a text.
  bool isSilent(int64_t id) const { return !llvm::isUInt<31>(id) || !spellings.contains(id); }
  // As Detokenizer::apply.
  llvm::Expected<std::string> decode(int64_t id, bool isFirst) const;

private:
  llvm::Error readVocabulary(const io::Fields &model);
  llvm::Error readModel(const io::Fields &model);
  llvm::Error readAddedTokens(llvm::ArrayRef<llvm::json::Value> tokens);
  void readDecoder(const io::Fields &file);
  void encodeWithoutSpecialTokens(llvm::StringRef word, Ids &ids) const;
  llvm::Expected<Ids> encodeBare(llvm::StringRef text, bool isEscaped) const;

  Normalizer normalizer;
  PreTokenizer preTokenizer;
  PostProcessor postProcessor;
  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  AddedTokens specialTokens;
  std::unique_ptr<Vocabulary> vocabulary;
  WordEncoder encodeWord;

  Detokenizer detokenizer;
  // Only decoding fails for this, since an encoder has no use for it.
  std::string whyNoDetokenizer;
  llvm::DenseMap<int64_t, llvm::StringRef> spellings;
  llvm::StringMap<int32_t> addedSpellings;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_TOKENIZER_H
