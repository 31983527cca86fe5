#include "tasks/models/folder.h"

#include "io/error.h"
#include "io/json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// ONNX Runtime GenAI's. It keeps under "model" what config.json has at its top.
constexpr StringLiteral genAiConfig = "genai_config.json";

void update(ModelConfig &config, const io::Fields &fields) {
  // T5 knows only relative positions, so its n_positions limits nothing.
  bool isRelative = fields.integer("relative_attention_num_buckets").has_value();
  for (StringRef key : {"max_position_embeddings", "n_positions", "max_seq_len", "context_length",
                        "max_target_positions"})
    if (std::optional<int64_t> length = fields.integer(key);
        length > 0 && !(isRelative && key == "n_positions"))
      config.contextLength = *length;
  config.paddingToken =
      std::max<int64_t>(0, fields.integer("pad_token_id").value_or(config.paddingToken));
  if (std::vector<int64_t> ends = fields.integers("eos_token_id"); !ends.empty())
    config.endTokens = ends;
  if (std::optional<int64_t> start = fields.integer("decoder_start_token_id"); start >= 0)
    config.startToken = start;
}

// The files in a folder and in its "onnx", relative to it.
std::vector<std::string> listModelFolder(StringRef folder) {
  std::vector<std::string> names;
  for (StringRef inner : {"", "onnx/"}) {
    std::error_code error;
    for (sys::fs::directory_iterator entry((folder.empty() ? "." : folder) + "/" + inner, error),
         end;
         !error && entry != end; entry.increment(error))
      names.push_back((inner + sys::path::filename(entry->path())).str());
  }
  return names;
}

bool keepsModelBelow(const std::string &folder) {
  auto files = expectedToOptional(chooseModelFiles(listModelFolder(folder), ""));
  return files && files->main.starts_with("onnx/") && !sys::fs::exists(folder + genAiConfig);
}

} // namespace

Folder::Folder(StringRef path) : path(path) {
  if (sys::fs::is_directory(path)) {
    folder = (path.rtrim('/') + "/").str();
    folder += keepsModelBelow(folder) ? "onnx/" : "";
    return;
  }
  file = sys::path::filename(path);
  folder = path.drop_back(file.size());
}

Expected<ModelFiles> Folder::findModel() const {
  std::string wanted = file;
  if (file.empty() && !path.empty()) {
    Expected<json::Value> config = readJson(genAiConfig);
    if (!config)
      return config.takeError();
    wanted = io::Fields(*config).part("model").part("decoder").text("filename");
    if (!wanted.empty() && !isOnnxFile(wanted))
      return io::failure("{0}{1} names a decoder that is no .onnx file", folder, genAiConfig);
  }
  if (!wanted.empty() && !sys::fs::exists(folder + wanted))
    return ModelFiles{folder + wanted};
  Expected<ModelFiles> files = chooseModelFiles(listModelFolder(folder), wanted);
  if (!files)
    return io::failure("the folder {0} {1}", path, toString(files.takeError()));
  for (std::string *name : {&files->main, &files->first, &files->encoder})
    name->insert(0, name->empty() ? "" : folder);
  return files;
}

std::optional<std::string> Folder::find(StringRef name) const {
  if (sys::fs::exists(folder + name))
    return folder + name.str();
  SmallString<128> whole(folder);
  if (sys::fs::make_absolute(whole))
    return std::nullopt;
  sys::path::remove_dots(whole);
  std::string above = (sys::path::parent_path(whole) + "/" + name).str();
  if (sys::path::filename(whole) == "onnx" && sys::fs::exists(above))
    return above;
  return std::nullopt;
}

Expected<json::Value> Folder::readJson(StringRef name) const {
  std::optional<std::string> found = find(name);
  return found ? io::readJsonFile(*found) : json::Value(nullptr);
}

Expected<std::pair<json::Value, std::string>> Folder::requireJson(StringRef name) const {
  std::optional<std::string> found = find(name);
  if (!found)
    return io::failure("there is no {0} {1} {2}", name, file.empty() ? "in" : "beside", path);
  Expected<json::Value> root = io::readJsonFile(*found);
  if (!root)
    return root.takeError();
  return std::pair(std::move(*root), *found);
}

Expected<ModelConfig> Folder::readConfig() const {
  ModelConfig config;
  for (StringRef name :
       {StringLiteral("config.json"), genAiConfig, StringLiteral("generation_config.json")}) {
    Expected<json::Value> root = readJson(name);
    if (!root)
      return root.takeError();
    io::Fields fields = *root;
    // A model of several parts has a configuration for each, which the top one overrides.
    for (StringRef part : {"model", "decoder", "text_config"})
      update(config, fields.part(part));
    update(config, fields);
    if (fields && name != genAiConfig)
      config.generation = std::move(*root);
  }
  return config;
}

} // namespace mlc::tasks
