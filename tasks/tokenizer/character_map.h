// SentencePiece's precompiled normalizer: a trie from characters to their replacements.
#ifndef MLC_TASKS_TOKENIZER_CHARACTER_MAP_H
#define MLC_TASKS_TOKENIZER_CHARACTER_MAP_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace mlc::tasks {

class CharacterMap {
public:
  static llvm::Expected<CharacterMap> create(llvm::StringRef base64);

  // As Hugging Face applies it, which is by grapheme and so not quite as SentencePiece does.
  std::string apply(llvm::StringRef text) const;

private:
  // What replaces the shortest known start of `key`.
  std::optional<llvm::StringRef> find(llvm::StringRef key) const;

  // A double array, in the layout of darts-clone.
  std::vector<uint32_t> units;
  // Each ends in a NUL.
  std::string replacements;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_CHARACTER_MAP_H
