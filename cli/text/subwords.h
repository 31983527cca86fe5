// The "model" of a tokenizer.json, which turns one word into tokens.
#ifndef MLC_CLI_TEXT_SUBWORDS_H
#define MLC_CLI_TEXT_SUBWORDS_H

#include "cli/text/fields.h"
#include "llvm/ADT/StringMap.h"

#include <functional>
#include <memory>
#include <vector>

namespace mlc::text {

using Vocabulary = llvm::StringMap<int32_t>;
// Appends the ids of a word. It refers to the vocabulary that it was made with.
using WordEncoder = std::function<void(llvm::StringRef, std::vector<int64_t> &)>;

llvm::Expected<WordEncoder> createBytePairEncoder(const Fields &model,
                                                  const Vocabulary &vocabulary);
llvm::Expected<WordEncoder> createWordPieceEncoder(const Fields &model,
                                                   const Vocabulary &vocabulary);

} // namespace mlc::text

#endif // MLC_CLI_TEXT_SUBWORDS_H
