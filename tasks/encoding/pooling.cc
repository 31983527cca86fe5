#include "tasks/encoding/pooling.h"

#include "io/error.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

struct ModeName {
  PoolingMode mode;
  StringLiteral flag;
  StringLiteral name;
};

// In the order that the flags' vectors are joined in.
constexpr ModeName modeNames[] = {
    {PoolingMode::First, "pooling_mode_cls_token", "cls"},
    {PoolingMode::Greatest, "pooling_mode_max_tokens", "max"},
    {PoolingMode::Mean, "pooling_mode_mean_tokens", "mean"},
    {PoolingMode::SumOverRoot, "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
    {PoolingMode::WeightedMean, "pooling_mode_weightedmean_tokens", "weightedmean"},
    {PoolingMode::Last, "pooling_mode_lasttoken", "lasttoken"},
};

Expected<std::vector<PoolingMode>> readModes(const io::Fields &config) {
  std::vector<PoolingMode> modes;
  const json::Value &named = config["pooling_mode"];
  for (const json::Value &name :
       named.getAsString() ? ArrayRef(named) : config.list("pooling_mode")) {
    const ModeName *row =
        find_if(modeNames, [&](const ModeName &row) { return name.getAsString() == row.name; });
    if (row == std::end(modeNames))
      return io::failure("the pooling mode {0} is not supported", name);
    modes.push_back(row->mode);
  }
  if (modes.empty())
    for (const ModeName &row : modeNames)
      if (config.flag(row.flag, row.mode == PoolingMode::Mean))
        modes.push_back(row.mode);
  if (modes.empty())
    return io::failure("the folder's pooling has no mode");
  return modes;
}

// What token `index` of `count` counts for in a sum.
double weightOf(PoolingMode mode, double index, double count) {
  switch (mode) {
  case PoolingMode::First:
    return index == 0;
  case PoolingMode::Last:
    return index == count - 1;
  case PoolingMode::SumOverRoot:
    return 1 / std::sqrt(count);
  case PoolingMode::WeightedMean:
    return 2 * (index + 1) / (count * (count + 1));
  default:
    return 1 / count;
  }
}

} // namespace

Expected<Pooling> Pooling::read(const Folder &folder) {
  Pooling pooling;
  Expected<json::Value> modules = folder.readJson("modules.json");
  Expected<json::Value> input = folder.readJson("sentence_bert_config.json");
  Expected<json::Value> prompts = folder.readJson("config_sentence_transformers.json");
  if (!modules || !input || !prompts)
    return joinErrors(modules.takeError(), joinErrors(input.takeError(), prompts.takeError()));
  if (std::optional<int64_t> length = io::Fields(*input).integer("max_seq_length"); length > 0)
    pooling.maxTokens = *length;
  pooling.lowercases = io::Fields(*input).flag("do_lower_case");
  pooling.prompt =
      io::Fields(*prompts).part("prompts").text(io::Fields(*prompts).text("default_prompt_name"));

  std::string path = "1_Pooling/config.json";
  if (const json::Array *list = modules->getAsArray())
    for (io::Fields module : *list) {
      StringRef kind = module.text("type").rsplit('.').second;
      if (kind == "Pooling") {
        path = (module.text("path") + "/config.json").str();
        if (!folder.find(path))
          pooling.whyUnusable = "modules.json lists " + path + ", which is missing";
      } else if (kind != "Transformer" && kind != "Normalize") {
        pooling.whyUnusable = formatv("modules.json lists {0}, which the model leaves out; export "
                                      "it with --library-name sentence_transformers",
                                      module.text("type"));
      }
    }
  Expected<json::Value> config = folder.readJson(path);
  if (!config)
    return config.takeError();
  if (!pooling.prompt.empty() && !io::Fields(*config).flag("include_prompt", true))
    return io::failure("pooling that leaves out the default prompt is not supported");
  if (Error error = readModes(*config).moveInto(pooling.modes))
    return error;
  return pooling;
}

std::vector<float> Pooling::apply(ArrayRef<float> tokens, int64_t width) const {
  int64_t count = std::ssize(tokens) / width;
  std::vector<float> vector;
  for (PoolingMode mode : modes) {
    std::vector<double> pooled(width);
    for (int64_t index = 0; index < count; ++index) {
      const float *token = &tokens[index * width];
      double weight = weightOf(mode, static_cast<double>(index), static_cast<double>(count));
      for (int64_t at = 0; at < width; ++at)
        if (mode != PoolingMode::Greatest)
          pooled[at] += weight * token[at];
        else if (index == 0 || token[at] > pooled[at] || std::isnan(token[at]))
          pooled[at] = token[at];
    }
    append_range(vector, pooled);
  }
  return vector;
}

void normalize(MutableArrayRef<float> vector) {
  double squares = 0;
  for (double value : vector)
    squares += value * value;
  if (squares > 0)
    for (float &value : vector)
      value = static_cast<float>(value / std::sqrt(squares));
}

} // namespace mlc::tasks
