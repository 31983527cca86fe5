#include "cli/text/encode.h"

#include "cli/io/error.h"
#include "cli/text/model_folder.h"
#include "cli/text/tokenizer.h"

using namespace llvm;

namespace mlc::text {
namespace {

using Ids = std::vector<int64_t>;

Expected<io::Tensor> fill(const io::TensorSpec &input, ArrayRef<Ids> rows, int64_t length,
                          int64_t padding) {
  Expected<io::Tensor> tensor =
      io::Tensor::create(io::i64Type, {static_cast<int64_t>(rows.size()), length});
  if (!tensor)
    return tensor;
  int64_t *out = tensor->elements<int64_t>().data();
  for (const Ids &row : rows)
    for (int64_t position = 0; position < length; ++position, ++out) {
      bool real = position < static_cast<int64_t>(row.size());
      if (input.name == "input_ids")
        *out = real ? row[position] : padding;
      else if (input.name == "attention_mask")
        *out = real;
      else if (input.name == "position_ids")
        *out = position;
    }
  return io::about(input.name, tensor->convertTo(input.type));
}

} // namespace

Expected<std::map<std::string, io::Tensor>>
encodeInputs(StringRef modelPath, ArrayRef<std::string> texts, ArrayRef<io::TensorSpec> inputs) {
  const auto *ids = find_if(inputs, [](const auto &input) { return input.name == "input_ids"; });
  if (ids == inputs.end() || ids->shape.size() != 2)
    return io::failure("--text needs an input named input_ids, with a batch and a length");
  Expected<Tokenizer> tokenizer = loadTokenizerBeside(modelPath);
  if (!tokenizer)
    return tokenizer.takeError();
  Expected<ModelConfig> config = loadConfigBeside(modelPath);
  if (!config)
    return config.takeError();

  int64_t limit = ids->shape[1] >= 0 ? ids->shape[1] : config->contextLength;
  int64_t length = ids->shape[1];
  std::vector<Ids> rows;
  for (const std::string &text : texts) {
    Expected<Ids> row = io::about("--text", tokenizer->encode(text));
    if (!row)
      return row.takeError();
    auto size = static_cast<int64_t>(row->size());
    if (size > limit)
      return io::failure("text {0} has {1} tokens, but the model takes at most {2}",
                         rows.size() + 1, size, limit);
    length = std::max(length, size);
    rows.push_back(std::move(*row));
  }

  std::map<std::string, io::Tensor> values;
  for (const io::TensorSpec &input : inputs) {
    if (!is_contained({"input_ids", "attention_mask", "token_type_ids", "position_ids"},
                      input.name))
      continue;
    Expected<io::Tensor> value = fill(input, rows, length, config->paddingToken);
    if (!value)
      return value.takeError();
    values[input.name] = *value;
  }
  return values;
}

} // namespace mlc::text
