// The "decoder" of a tokenizer.json. It works a token at a time, so that text can be streamed.
#ifndef MLC_TASKS_TOKENIZER_DETOKENIZER_H
#define MLC_TASKS_TOKENIZER_DETOKENIZER_H

#include "io/fields.h"

#include <functional>
#include <string>
#include <vector>

namespace mlc::tasks {

struct Spelling {
  std::string text;
  // The first token of a text loses the space that tokenizing put before it.
  bool isFirst;
  // One of the "added_tokens".
  bool isAdded;
};

class Detokenizer {
public:
  // Appends steps. A kind that it does not know is refused by name.
  llvm::Error add(const io::Fields &fields);

  // The bytes that a token adds to a text, which may be part of a character.
  llvm::Expected<std::string> apply(Spelling token) const;

private:
  void addRewrite(const std::function<void(Spelling &)> &rewrite);
  llvm::Error addReplacement(const io::Fields &fields);
  llvm::Error addStrip(const io::Fields &fields);

  std::vector<std::function<llvm::Error(Spelling &)>> steps;
  // Whether the steps from here on are meant for the whole text, and not for each token.
  bool isFused = false;
};

// Spaces that transformers takes out of decoded text, as from "it 's", with what is left of each.
llvm::ArrayRef<std::pair<llvm::StringLiteral, llvm::StringLiteral>> straySpaces();
void removeStraySpaces(std::string &text);

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_DETOKENIZER_H
