// The stages of a tokenizer.json that rewrite text or cut it into words.
#ifndef MLC_CLI_TEXT_STAGES_H
#define MLC_CLI_TEXT_STAGES_H

#include "cli/text/fields.h"

#include <functional>
#include <string>
#include <vector>

namespace mlc::text {

using Pieces = std::vector<std::string>;
// Appends what becomes of one piece of valid UTF-8.
using Stage = std::function<llvm::Error(llvm::StringRef, Pieces &)>;
using Stages = std::vector<Stage>;

// Each refuses by name a kind that it does not know. A normalizer never cuts a piece.
llvm::Error addNormalizer(Stages &stages, const Fields &fields);
llvm::Error addPreTokenizer(Stages &stages, const Fields &fields);

// Whether a pre-tokenizer spells each byte as a character.
bool isByteLevel(const Fields &preTokenizer);
// The bytes that such characters stand for.
std::string decodeByteLevel(llvm::StringRef token);

// No piece of the result is empty.
inline llvm::Expected<Pieces> runStages(const Stages &stages, llvm::StringRef text) {
  Pieces pieces(text.empty() ? 0 : 1, text.str());
  for (const Stage &stage : stages) {
    Pieces next;
    for (const std::string &piece : pieces)
      if (llvm::Error error = stage(piece, next))
        return error;
    std::erase(next, "");
    pieces = std::move(next);
  }
  return pieces;
}

} // namespace mlc::text

#endif // MLC_CLI_TEXT_STAGES_H
