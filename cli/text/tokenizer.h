// Hugging Face's tokenizer.json, for byte-level BPE and WordPiece.
#ifndef MLC_CLI_TEXT_TOKENIZER_H
#define MLC_CLI_TEXT_TOKENIZER_H

#include "cli/text/added_tokens.h"
#include "cli/text/stages.h"
#include "cli/text/subwords.h"
#include "llvm/ADT/DenseMap.h"

namespace mlc::text {

class Tokenizer {
public:
  // Refuses any other kind by name. The file's padding and truncation are not used.
  static llvm::Expected<Tokenizer> create(const Fields &file);

  // With the special tokens that the file puts around one text.
  llvm::Expected<std::vector<int64_t>> encode(llvm::StringRef text) const;
  // The bytes that a token adds to a text, which may be part of a character. Special and unknown
  // tokens add none.
  std::string decode(int64_t id) const;

private:
  llvm::Error readModel(const Fields &model, const Fields &preTokenizer);
  llvm::Error readAddedTokens(llvm::ArrayRef<llvm::json::Value> tokens);
  llvm::Error readPostProcessor(const Fields &fields);
  llvm::Error readTemplate(const Fields &fields);
  llvm::Expected<std::string> normalize(llvm::StringRef text) const;

  Stages normalizer;
  Stages preTokenizer;
  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  std::unique_ptr<Vocabulary> vocabulary;
  WordEncoder encodeWord;
  std::vector<int64_t> opening;
  std::vector<int64_t> closing;

  llvm::DenseMap<int64_t, llvm::StringRef> spellings;
  llvm::DenseMap<int64_t, std::string> addedSpellings;
  // WordPiece's mark on a token that continues a word.
  std::optional<std::string> continuation;
};

} // namespace mlc::text

#endif // MLC_CLI_TEXT_TOKENIZER_H
