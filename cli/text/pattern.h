// Unicode regular expressions, as Hugging Face's tokenizers mean them.
#ifndef MLC_CLI_TEXT_PATTERN_H
#define MLC_CLI_TEXT_PATTERN_H

#include "cli/text/fields.h"

#include <memory>
#include <vector>

struct pcre2_real_code_8;

namespace mlc::text {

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
  static llvm::Expected<Pattern> create(const Fields &fields);
  static std::string quote(llvm::StringRef literal);

  // Cuts valid UTF-8 into the matches and what lies between them. No span is empty.
  llvm::Expected<std::vector<Span>> cut(llvm::StringRef text) const;

private:
  std::shared_ptr<pcre2_real_code_8> code;
};

} // namespace mlc::text

#endif // MLC_CLI_TEXT_PATTERN_H
