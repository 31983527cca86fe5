// `mlc generate`: text from a decoder that has Optimum's signature.
#ifndef MLC_CLI_TEXT_GENERATE_H
#define MLC_CLI_TEXT_GENERATE_H

#include "cli/model.h"

#include <optional>
#include <string>
#include <vector>

namespace mlc::text {

struct GenerateFlags {
  // Exactly one of these two is given.
  std::optional<std::string> prompt;
  std::vector<int64_t> promptIds;
  int64_t maxTokens = 128;
  // 0 always takes the likeliest token.
  double temperature = 0;
  double topP = 1;
  // Random, if none is given.
  std::optional<uint64_t> seed;
  bool warmup = false;
  bool json = false;
};

// Streams the new text to standard output. The model's path may be a folder.
llvm::Error generate(cli::ModelFlags model, const GenerateFlags &flags);

} // namespace mlc::text

#endif // MLC_CLI_TEXT_GENERATE_H
