#include "cli/text_inputs.h"

#include "cli/task_results.h"
#include "io/error.h"

using namespace llvm;

namespace mlc::cli {
namespace {

// A row has its ids, and then their types.
Expected<io::Tensor> fill(const io::TensorSpec &input, ArrayRef<io::Tensor> rows, int64_t length,
                          int64_t padding) {
  Expected<io::Tensor> tensor =
      io::Tensor::create(io::i64Type, {static_cast<int64_t>(rows.size()), length});
  if (!tensor)
    return tensor;
  int64_t *out = tensor->elements<int64_t>().data();
  for (const io::Tensor &row : rows)
    for (int64_t position = 0; position < length; ++position, ++out) {
      bool real = position < row.shape()[1];
      if (input.name == "input_ids")
        *out = real ? row.integer(position) : padding;
      else if (input.name == "token_type_ids")
        *out = real ? row.integer(row.shape()[1] + position) : 0;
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
  Expected<Owned<MlcTokenizer>> tokenizer = take<MlcTokenizer>(
      [&](MlcTokenizer **out) { return mlcTokenizerLoad(modelPath.str().c_str(), out); });
  if (!tokenizer)
    return tokenizer.takeError();

  int64_t limit = ids->shape[1] >= 0 ? ids->shape[1] : mlcTokenizerContextLength(tokenizer->get());
  int64_t length = ids->shape[1];
  std::vector<io::Tensor> rows;
  for (const std::string &text : texts) {
    MlcText view = textOf(text);
    Expected<io::Tensor> row = takeTensor(
        [&](DLTensor **out) { return mlcTokenizerEncode(tokenizer->get(), &view, 1, -1, out); });
    if (!row)
      return within("--text", row.takeError());
    int64_t size = row->shape()[1];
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
    Expected<io::Tensor> value =
        fill(input, rows, length, mlcTokenizerPaddingToken(tokenizer->get()));
    if (!value)
      return value.takeError();
    values[input.name] = *value;
  }
  return values;
}

} // namespace mlc::cli
