// Regular expressions in Oniguruma's dialect, which a tokenizer.json is written in.
#ifndef MLC_TASKS_TOKENIZER_PATTERN_H
#define MLC_TASKS_TOKENIZER_PATTERN_H

#include "io/fields.h"

#include <memory>
#include <vector>

struct re_pattern_buffer;

namespace mlc::tasks {

// What `\w` means in Unicode's own definition, for use inside brackets.
inline constexpr llvm::StringLiteral wordCharacters =
    R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

struct Span {
  llvm::StringRef text;
  bool matches;
};

class Pattern {
public:
  static llvm::Expected<Pattern> compile(llvm::StringRef expression);
  // From {"Regex": ...} or {"String": ...}.
  static llvm::Expected<Pattern> create(const io::Fields &fields);
  static llvm::Expected<Pattern> literal(llvm::StringRef text);

  // Cuts valid UTF-8 into the matches and what lies between them. Only a match can be empty.
  llvm::Expected<std::vector<Span>> cut(llvm::StringRef text) const;
  // Puts `replacement` in the place of each match.
  llvm::Error replace(std::string &text, llvm::StringRef replacement) const;

private:
  static llvm::Expected<Pattern> compile(llvm::StringRef expression, bool isLiteral);

  std::shared_ptr<re_pattern_buffer> code;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_PATTERN_H
