// The "model" of a tokenizer.json, which turns one word into tokens.
#ifndef MLC_TASKS_TOKENIZER_SUBWORDS_H
#define MLC_TASKS_TOKENIZER_SUBWORDS_H

#include "io/fields.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <functional>
#include <memory>
#include <vector>

namespace mlc::tasks {

using Vocabulary = llvm::StringMap<int32_t>;
// Appends the ids of a word. It refers to the vocabulary that it was made with.
using WordEncoder = std::function<void(llvm::StringRef, std::vector<int64_t> &)>;

llvm::Expected<WordEncoder> createBytePairEncoder(const io::Fields &model,
                                                  const Vocabulary &vocabulary);
llvm::Expected<WordEncoder> createUnigramEncoder(const io::Fields &model,
                                                 const Vocabulary &vocabulary);
llvm::Expected<WordEncoder> createWordPieceEncoder(const io::Fields &model,
                                                   const Vocabulary &vocabulary);

// The tokens, such as "<0x0A>", that spell a text's bytes. None if the vocabulary lacks one of
// them.
inline llvm::SmallVector<int32_t, 4> spellBytes(llvm::StringRef text,
                                                const Vocabulary &vocabulary) {
  llvm::SmallVector<int32_t, 4> ids;
  for (uint8_t byte : text.bytes()) {
    auto entry = vocabulary.find("<0x" + llvm::toHex(byte) + ">");
    if (entry == vocabulary.end())
      return {};
    ids.push_back(entry->second);
  }
  return ids;
}

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_SUBWORDS_H
