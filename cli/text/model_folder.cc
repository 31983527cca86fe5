#include "cli/text/model_folder.h"

#include "cli/io/error.h"
#include "cli/io/json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace mlc::text {
namespace {

// ONNX Runtime GenAI's. It keeps under "model" what config.json has at its top.
constexpr StringLiteral genAiConfig = "genai_config.json";

std::optional<std::string> findBeside(StringRef modelPath, StringRef name) {
  SmallString<128> model = modelPath;
  if (sys::fs::make_absolute(model))
    return std::nullopt;
  sys::path::remove_dots(model);
  StringRef folder = sys::path::parent_path(model);
  if (std::string path = (folder + "/" + name).str(); sys::fs::exists(path))
    return path;
  if (std::string path = (sys::path::parent_path(folder) + "/" + name).str();
      sys::path::filename(folder) == "onnx" && sys::fs::exists(path))
    return path;
  return std::nullopt;
}

void update(ModelConfig &config, const Fields &fields) {
  for (StringRef key : {"max_position_embeddings", "n_positions", "max_seq_len", "context_length"})
    config.contextLength = fields.integer(key).value_or(config.contextLength);
  config.paddingToken =
      std::max<int64_t>(0, fields.integer("pad_token_id").value_or(config.paddingToken));
  if (std::optional<int64_t> id = fields.integer("eos_token_id"))
    config.endTokens.push_back(*id);
  for (const json::Value &value : fields.list("eos_token_id"))
    if (std::optional<int64_t> id = value.getAsInteger())
      config.endTokens.push_back(*id);
}

} // namespace

Expected<std::string> findDecoder(StringRef path) {
  if (!sys::fs::is_directory(path))
    return path.str();
  auto inFolder = [&](StringRef name) { return (path.rtrim('/') + "/" + name).str(); };
  if (std::string config = inFolder(genAiConfig); sys::fs::exists(config)) {
    Expected<json::Value> root = io::readJsonFile(config);
    if (!root)
      return root.takeError();
    StringRef name = Fields(Fields(Fields(*root)["model"])["decoder"]).text("filename");
    if (!name.empty())
      return inFolder(name);
  }
  for (StringRef name : {"model.onnx", "onnx/model.onnx"})
    if (sys::fs::exists(inFolder(name)))
      return inFolder(name);
  return io::failure("the folder {0} has no model.onnx or onnx/model.onnx, and no {1} that names "
                     "a decoder",
                     path, genAiConfig);
}

Expected<ModelConfig> loadConfigBeside(StringRef modelPath) {
  ModelConfig config;
  for (StringRef name :
       std::array<StringRef, 3>{genAiConfig, "config.json", "generation_config.json"}) {
    std::optional<std::string> path = findBeside(modelPath, name);
    if (!path)
      continue;
    Expected<json::Value> root = io::readJsonFile(*path);
    if (!root)
      return root.takeError();
    update(config, name == genAiConfig ? Fields(*root)["model"] : *root);
  }
  return config;
}

Expected<Tokenizer> loadTokenizerBeside(StringRef modelPath) {
  std::optional<std::string> path = findBeside(modelPath, "tokenizer.json");
  if (!path)
    return io::failure("there is no tokenizer.json beside {0}", modelPath);
  Expected<json::Value> root = io::readJsonFile(*path);
  if (!root)
    return root.takeError();
  return io::about(*path, Tokenizer::create(*root));
}

} // namespace mlc::text
