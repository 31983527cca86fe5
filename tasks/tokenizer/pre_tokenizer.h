// The "pre_tokenizer" of a tokenizer.json, which cuts text into words.
#ifndef MLC_TASKS_TOKENIZER_PRE_TOKENIZER_H
#define MLC_TASKS_TOKENIZER_PRE_TOKENIZER_H

#include "io/fields.h"

#include <functional>
#include <string>
#include <vector>

namespace mlc::tasks {

class Pattern;

struct Word {
  std::string text;
  // Whether nothing of the user's text came before it.
  bool isFirst;
};

// A "Metaspace" pre-tokenizer or decoder, which spells a space as another character.
struct Metaspace {
  explicit Metaspace(const io::Fields &fields);

  std::string mark;
  // Whether it is put before every word, before only the "first", or "never".
  std::string scheme;
};

class PreTokenizer {
public:
  // Appends steps. A kind that it does not know is refused by name.
  llvm::Error add(const io::Fields &fields);

  // No word is empty.
  llvm::Expected<std::vector<Word>> apply(Word text) const;

  bool isByteLevel() const { return spellsBytes; }

private:
  void addRewrite(const std::function<void(Word &)> &rewrite);
  llvm::Error addSplit(llvm::Expected<Pattern> pattern, llvm::StringRef behaviorName,
                       bool invert = false);
  void addByteLevel(const io::Fields &fields);
  llvm::Error addMetaspace(const io::Fields &fields);

  // Each appends what becomes of one word.
  std::vector<std::function<llvm::Error(Word, std::vector<Word> &)>> steps;
  bool spellsBytes = false;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_PRE_TOKENIZER_H
