#include "tasks/encoding/text_encoder.h"

#include "io/error.h"
#include "tasks/encoding/batches.h"
#include "tasks/tokenizer/unicode.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr StringLiteral needs = "an encoder of text takes input_ids and, if it likes, "
                                "attention_mask, token_type_ids and position_ids";

bool isTextInput(StringRef name) {
  return is_contained({"input_ids", "attention_mask", "token_type_ids", "position_ids"}, name);
}

int64_t elementOf(StringRef input, const Encoding &row, int64_t position, int64_t padding) {
  bool isReal = position < std::ssize(row.ids);
  if (input == "input_ids")
    return isReal ? row.ids[position] : padding;
  if (input == "token_type_ids")
    return isReal ? row.types[position] : 0;
  return input == "attention_mask" ? isReal : position;
}

} // namespace

Expected<TextEncoder> TextEncoder::load(const Folder &folder, const MlcOptions *options) {
  TextEncoder encoder;
  Expected<ModelFiles> files = folder.findModel();
  if (!files)
    return files.takeError();
  if (Error error = TextSetup::load(folder).moveInto(encoder.setup))
    return error;
  if (Error error = Pooling::read(folder).moveInto(encoder.pooling))
    return error;
  if (Error error = Classes::read(folder).moveInto(encoder.classes))
    return error;
  if (Error error = loadModel(files->encoder.empty() ? files->main : files->encoder, options)
                        .moveInto(encoder.model))
    return error;
  if (Error error = checkInputs(encoder.model.get(), isTextInput, needs))
    return error;
  const MlcTensorInfo *ids = findInput(encoder.model.get(), "input_ids");
  if (!ids || ids->rank != 2 || ids->shape[0] == 0 ||
      mlcModelResultCount(encoder.model.get(), 0) == 0)
    return io::failure("{0}", needs);
  encoder.fixedRows = ids->shape[0];
  encoder.fixedLength = ids->shape[1];
  if (Error error = Caller::create(encoder.model.get()).moveInto(encoder.caller))
    return error;
  return encoder;
}

Expected<Encoding> TextEncoder::encode(ArrayRef<StringRef> parts, int64_t maxTokens) const {
  if (fixedLength >= 0)
    maxTokens = std::min(maxTokens, fixedLength);
  Expected<Encoding> encoding =
      setup->tokenizer.encode(parts, {truncates ? maxTokens : unlimited, setup->truncatesStart});
  if (encoding && std::ssize(encoding->ids) > maxTokens)
    return fail(MLC_TOO_LONG, formatv("the text has {0} tokens{1}, but the model takes at most {2}",
                                      encoding->ids.size(),
                                      parts.size() > 1 ? " with the query" : "", maxTokens));
  return encoding;
}

// The longest row is the first. Rows that a fixed batch has to spare repeat the last.
Error TextEncoder::call(ArrayRef<const Encoding *> rows) {
  int64_t count = std::max(fixedRows, std::ssize(rows));
  int64_t length = std::max({fixedLength, std::ssize(rows.front()->ids), int64_t{1}});
  return caller.call([&](const MlcTensorInfo &info) {
    std::vector<int64_t> values;
    for (int64_t row = 0; row < count; ++row)
      for (int64_t position = 0; position < length; ++position)
        values.push_back(elementOf(info.name, *rows[std::min(row, std::ssize(rows) - 1)], position,
                                   setup->config.paddingToken));
    return createIntegers({count, length}, values);
  });
}

Expected<io::Tensor> TextEncoder::run(size_t count,
                                      function_ref<Expected<Encoding>(size_t)> encodeText,
                                      int32_t result, RowMaker makeRow) {
  std::vector<Encoding> encodings(count);
  std::vector<int64_t> lengths;
  for (auto [index, encoding] : enumerate(encodings)) {
    if (Error error = encodeText(index).moveInto(encoding))
      return blameInput(static_cast<int64_t>(index), std::move(error));
    lengths.push_back(std::ssize(encoding.ids));
  }
  BatchLimits limits{.maxRows = fixedRows < 0 ? unlimited : fixedRows,
                     .mayPad = findInput(model.get(), "attention_mask") != nullptr};
  std::optional<io::Tensor> table;
  int64_t done = 0;
  for (const std::vector<size_t> &batch : planBatches(lengths, limits)) {
    if (Error error = call(
            map_to_vector(batch, [&](size_t index) { return &std::as_const(encodings)[index]; })))
      return error;
    Expected<ArrayRef<float>> values = caller.floats(result);
    if (!values)
      return values.takeError();
    const DLTensor &whole = caller.result(result);
    if (whole.shape[0] < std::ssize(batch) || values->empty())
      return fail(MLC_INVALID_MODEL, "the model's result lacks a row for each text");
    int64_t width = whole.shape[whole.ndim - 1];
    size_t stride = values->size() / whole.shape[0];
    for (auto [place, index] : enumerate(batch)) {
      ArrayRef<float> own = values->slice(place * stride, stride);
      Expected<std::vector<float>> row =
          makeRow(whole.ndim == 3 ? own.take_front(lengths[index] * width) : own, width);
      if (!row)
        return blameInput(static_cast<int64_t>(index), row.takeError());
      if (!table)
        if (Error error = io::Tensor::create(io::f32Type, {std::ssize(lengths), std::ssize(*row)})
                              .moveInto(table))
          return error;
      if (table->shape()[1] != std::ssize(*row))
        return fail(MLC_INVALID_MODEL, "the size of the model's result depends on the text");
      copy(*row, &table->elements<float>()[index * row->size()]);
    }
    done += std::ssize(batch);
    if (Error error = progress.report("texts", done, std::ssize(lengths)))
      return error;
  }
  if (table)
    return *table;
  const MlcTensorInfo &info = *mlcModelResult(model.get(), 0, result);
  int64_t parts = info.rank == 3 ? std::ssize(pooling.modes) : 1;
  return io::Tensor::create(io::f32Type,
                            {0, parts * std::max<int64_t>(info.shape[info.rank - 1], 0)});
}

Expected<int32_t> TextEncoder::findEmbedding() const {
  int32_t result = findResult(model.get(), "sentence_embedding");
  for (StringRef name : {"last_hidden_state", "token_embeddings"})
    result = result < 0 ? findResult(model.get(), name) : result;
  result = std::max(result, 0);
  const MlcTensorInfo &info = *mlcModelResult(model.get(), 0, result);
  if (StringRef(info.name).ends_with("logits") || (info.rank != 2 && info.rank != 3))
    return fail(MLC_INVALID_MODEL,
                formatv("the model gives '{0}', which is no embedding; export it with "
                        "--task feature-extraction",
                        info.name));
  if (info.rank == 3 && !pooling.whyUnusable.empty())
    return fail(MLC_INVALID_MODEL, pooling.whyUnusable);
  return result;
}

Expected<int32_t> TextEncoder::findLogits() const {
  int32_t result = findResult(model.get(), "logits");
  if (result < 0 && mlcModelResultCount(model.get(), 0) == 1)
    result = 0;
  if (result < 0 || mlcModelResult(model.get(), 0, result)->rank != 2)
    return fail(MLC_INVALID_MODEL, "the model gives no logits for a whole text; it must be a "
                                   "classifier, exported with --task text-classification");
  return result;
}

Expected<io::Tensor> TextEncoder::embed(ArrayRef<StringRef> texts) {
  Expected<int32_t> result = findEmbedding();
  if (!result)
    return result.takeError();
  bool isPooled = mlcModelResult(model.get(), 0, *result)->rank == 2;
  int64_t maxTokens = pooling.maxTokens == unlimited
                          ? setup->maxTokens
                          : std::min(pooling.maxTokens, setup->positions);
  auto encodeText = [&](size_t index) -> Expected<Encoding> {
    if (Error error = checkText(texts[index]))
      return error;
    std::string text = pooling.prompt + texts[index].str();
    return encode({pooling.lowercases ? toLowercase(text) : text}, maxTokens);
  };
  return run(texts.size(), encodeText, *result,
             [&](ArrayRef<float> values, int64_t width) -> Expected<std::vector<float>> {
               std::vector<float> vector = isPooled ? values.vec() : pooling.apply(values, width);
               if (Error error = checkFinite(vector))
                 return error;
               normalize(vector);
               return vector;
             });
}

Expected<io::Tensor> TextEncoder::rerank(StringRef query, ArrayRef<StringRef> texts) {
  Expected<int32_t> result = findLogits();
  if (!result)
    return result.takeError();
  if (Error error = checkText(query))
    return io::failure("the query: {0}", toString(std::move(error)));
  return run(
      texts.size(), [&](size_t index) { return encode({query, texts[index]}, setup->maxTokens); },
      *result,
      [](ArrayRef<float> logits, int64_t) -> Expected<std::vector<float>> {
        if (logits.size() > 2)
          return fail(
              MLC_INVALID_MODEL,
              formatv("the model has {0} classes, but a reranker has one or two", logits.size()));
        if (Error error = checkFinite(logits))
          return error;
        return std::vector{logits.size() == 1 ? logits[0] : logits[1] - logits[0]};
      });
}

Expected<io::Tensor> TextEncoder::classify(ArrayRef<StringRef> texts) {
  Expected<int32_t> result = findLogits();
  if (!result)
    return result.takeError();
  return run(
      texts.size(), [&](size_t index) { return encode({texts[index]}, setup->maxTokens); }, *result,
      [&](ArrayRef<float> logits, int64_t) { return classes.score(logits); });
}

} // namespace mlc::tasks
