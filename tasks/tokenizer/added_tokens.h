// Tokens such as "[SEP]", which are found in the text before it is cut into words.
#ifndef MLC_TASKS_TOKENIZER_ADDED_TOKENS_H
#define MLC_TASKS_TOKENIZER_ADDED_TOKENS_H

#include "tasks/tokenizer/pattern.h"

#include <array>
#include <string>
#include <vector>

namespace mlc::tasks {

struct AddedToken {
  std::string content;
  int64_t id;
  bool singleWord; // Only where no letter or digit touches it.
  bool stripsLeft; // Takes the spaces on that side with it.
  bool stripsRight;
};

class AddedTokens {
public:
  void add(AddedToken token);

  // Appends the ids of the tokens in `text`, and has `between` append those of the rest.
  llvm::Error encode(llvm::StringRef text, std::vector<int64_t> &ids,
                     llvm::function_ref<llvm::Error(llvm::StringRef)> between) const;

  // The longest token that a text starts with, or null. The text is not empty.
  const AddedToken *longestAt(llvm::StringRef text) const;

private:
  std::array<std::vector<AddedToken>, 256> byFirstByte;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_ADDED_TOKENS_H
