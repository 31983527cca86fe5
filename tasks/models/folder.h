// A model with the files that Hugging Face's exporters leave beside it.
#ifndef MLC_TASKS_MODELS_FOLDER_H
#define MLC_TASKS_MODELS_FOLDER_H

#include "io/fields.h"
#include "tasks/models/model_files.h"

#include <limits>

namespace mlc::tasks {

inline constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

// What config.json and its kin say of a model. None of them has to exist.
struct ModelConfig {
  int64_t contextLength = unlimited;
  int64_t paddingToken = 0;
  std::vector<int64_t> endTokens;
  // Of an encoder-decoder's decoder.
  std::optional<int64_t> startToken;
  // generation_config.json, or else config.json.
  llvm::json::Value generation = nullptr;
};

class Folder {
public:
  // `path` is a folder, or a file in one. A folder named "onnx" includes its parent's files, as on
  // the Hub.
  explicit Folder(llvm::StringRef path);

  llvm::Expected<ModelFiles> findModel() const;

  std::optional<std::string> find(llvm::StringRef name) const;
  // Null if there is no such file.
  llvm::Expected<llvm::json::Value> readJson(llvm::StringRef name) const;
  // The same, with the path, for a file that must exist.
  llvm::Expected<std::pair<llvm::json::Value, std::string>> requireJson(llvm::StringRef name) const;

  llvm::Expected<ModelConfig> readConfig() const;

private:
  std::string path;
  // Where the model lies. Empty, or ends in a slash.
  std::string folder;
  // Empty if `path` is a folder.
  std::string file;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_MODELS_FOLDER_H
