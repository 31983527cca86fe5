#include "tasks/encoding/text_encoder.h"

#include "io/error.h"
#include "tasks/tokenizer/unicode.h"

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

Expected<std::vector<float>> scoreRelevance(ArrayRef<float> logits) {
  if (logits.size() > 2)
    return fail(MLC_INVALID_MODEL,
                formatv("the model has {0} classes, but a reranker has one or two", logits.size()));
  if (Error error = checkFinite(logits))
    return error;
  return std::vector{logits.size() == 1 ? logits[0] : logits[1] - logits[0]};
}

Expected<io::Tensor> stack(ArrayRef<std::vector<float>> rows) {
  size_t width = rows.front().size();
  if (any_of(rows, [&](const std::vector<float> &row) { return row.size() != width; }))
    return fail(MLC_INVALID_MODEL, "the size of the model's result depends on the text");
  auto table = io::Tensor::create(io::f32Type, {std::ssize(rows), static_cast<int64_t>(width)});
  if (table)
    for (auto [index, row] : enumerate(rows))
      copy(row, &table->elements<float>()[index * width]);
  return table;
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
  encoder.callers.resize(maxCallsPerBatch);
  for (Caller &caller : encoder.callers)
    if (Error error = Caller::create(encoder.model.get()).moveInto(caller))
      return error;
  return encoder;
}

void TextEncoder::setCancelled(bool cancelled) const {
  for (const Caller &caller : callers)
    caller.setCancelled(cancelled);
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

Expected<Encoding> TextEncoder::tokenize(MlcEncoderJob job, StringRef query, StringRef text) const {
  if (job == MLC_JOB_RERANK)
    return encode({query, text}, setup->maxTokens);
  if (job == MLC_JOB_CLASSIFY)
    return encode({text}, setup->maxTokens);
  if (Error error = checkText(text))
    return error;
  std::string whole = pooling.prompt + text.str();
  return encode({pooling.lowercases ? toLowercase(whole) : whole},
                pooling.maxTokens == unlimited ? setup->maxTokens
                                               : std::min(pooling.maxTokens, setup->positions));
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

Expected<int32_t> TextEncoder::findResultFor(MlcEncoderJob job) const {
  return job == MLC_JOB_EMBED ? findEmbedding() : findLogits();
}

// Rows that a fixed batch has to spare repeat the last.
Error TextEncoder::prepare(Caller &caller, const Call &call, ArrayRef<Encoding> texts) const {
  int64_t rows = std::max(fixedRows, std::ssize(call));
  int64_t length = std::max({fixedLength, std::ssize(texts[call.front()].ids), int64_t{1}});
  return caller.prepare([&](const MlcTensorInfo &info) {
    std::vector<int64_t> values;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t position = 0; position < length; ++position)
        values.push_back(elementOf(info.name, texts[call[std::min(row, std::ssize(call) - 1)]],
                                   position, setup->config.paddingToken));
    return createIntegers({rows, length}, values);
  });
}

// For the text of `length` tokens at a `place` in the caller's latest call.
Expected<std::vector<float>> TextEncoder::makeRow(MlcEncoderJob job, Caller &caller, int32_t result,
                                                  size_t place, int64_t length) const {
  if (Error error = caller.outcome())
    return error;
  Expected<ArrayRef<float>> values = caller.floats(result);
  if (!values)
    return values.takeError();
  const DLTensor &whole = caller.result(result);
  if (std::cmp_less_equal(whole.shape[0], place) || values->empty())
    return fail(MLC_INVALID_MODEL, "the model's result lacks a row for each text");
  size_t stride = values->size() / whole.shape[0];
  ArrayRef<float> own = values->slice(place * stride, stride);
  if (job == MLC_JOB_RERANK)
    return scoreRelevance(own);
  if (job == MLC_JOB_CLASSIFY)
    return classes.score(own);
  int64_t width = whole.shape[whole.ndim - 1];
  std::vector<float> vector =
      whole.ndim == 2 ? own.vec() : pooling.apply(own.take_front(length * width), width);
  if (Error error = checkFinite(vector))
    return error;
  normalize(vector);
  return vector;
}

Expected<io::Tensor> TextEncoder::run(MlcEncoderJob job, ArrayRef<Encoding> texts,
                                      int64_t maxTextsPerCall) {
  Expected<int32_t> result = findResultFor(job);
  if (!result)
    return result.takeError();
  if (texts.empty()) {
    const MlcTensorInfo &info = *mlcModelResult(model.get(), 0, *result);
    int64_t parts = info.rank == 3 ? std::ssize(pooling.modes) : 1;
    return io::Tensor::create(io::f32Type,
                              {0, parts * std::max<int64_t>(info.shape[info.rank - 1], 0)});
  }
  std::vector<int64_t> lengths;
  for (const Encoding &text : texts)
    lengths.push_back(std::ssize(text.ids));
  std::vector<std::vector<float>> rows(texts.size());
  int64_t done = 0;
  CallLimits limits{.maxRows = std::min(maxTextsPerCall, fixedRows < 0 ? unlimited : fixedRows),
                    .mayPad = findInput(model.get(), "attention_mask") != nullptr};
  for (const Batch &batch : planBatches(lengths, limits)) {
    SmallVector<Caller *> prepared;
    for (auto [call, caller] : zip(batch, callers)) {
      if (Error error = prepare(caller, call, texts))
        return error;
      prepared.push_back(&caller);
    }
    Caller::callPrepared(prepared);
    for (auto [call, caller] : zip(batch, callers)) {
      for (auto [place, index] : enumerate(call))
        if (Error error =
                makeRow(job, caller, *result, place, lengths[index]).moveInto(rows[index]))
          return blameInput(static_cast<int64_t>(index), std::move(error));
      done += std::ssize(call);
    }
    if (Error error = progress.report("texts", done, std::ssize(texts)))
      return error;
  }
  return stack(rows);
}

Expected<io::Tensor> TextEncoder::run(MlcEncoderJob job, StringRef query,
                                      ArrayRef<StringRef> texts) {
  if (Error error = findResultFor(job).takeError())
    return error;
  if (Error error = checkText(query))
    return io::failure("the query: {0}", toString(std::move(error)));
  std::vector<Encoding> encodings(texts.size());
  for (auto [index, text, encoding] : enumerate(texts, encodings))
    if (Error error = tokenize(job, query, text).moveInto(encoding))
      return blameInput(static_cast<int64_t>(index), std::move(error));
  return run(job, encodings, unlimited);
}

} // namespace mlc::tasks
