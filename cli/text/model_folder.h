// The files that Hugging Face's exporters leave beside a model. For a model in a folder named
// "onnx", as on the Hub, they may also be one level up.
#ifndef MLC_CLI_TEXT_MODEL_FOLDER_H
#define MLC_CLI_TEXT_MODEL_FOLDER_H

#include "cli/text/tokenizer.h"

#include <limits>
#include <vector>

namespace mlc::text {

struct ModelConfig {
  int64_t contextLength = std::numeric_limits<int64_t>::max();
  int64_t paddingToken = 0;
  std::vector<int64_t> endTokens;
};

// `path` itself, or the decoder in it if it is a folder.
llvm::Expected<std::string> findDecoder(llvm::StringRef path);

// From genai_config.json, config.json and generation_config.json. None has to exist.
llvm::Expected<ModelConfig> loadConfigBeside(llvm::StringRef modelPath);

llvm::Expected<Tokenizer> loadTokenizerBeside(llvm::StringRef modelPath);

} // namespace mlc::text

#endif // MLC_CLI_TEXT_MODEL_FOLDER_H
