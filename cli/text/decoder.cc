#include "cli/text/decoder.h"

#include "cli/io/error.h"
#include "cli/io/files.h"

#include <numeric>

using namespace llvm;

namespace mlc::text {
namespace {

// Temporaries grow with what is read at once, and more would be no faster.
constexpr size_t maxTokensPerCall = 512;

constexpr StringLiteral signatureHint =
    "`generate` needs a decoder with input_ids, attention_mask, optional position_ids and "
    "past_key_values.* as inputs, and logits and present.* as results";

} // namespace

Expected<Decoder> Decoder::load(cli::ModelFlags flags) {
  // A compiled model has its state already.
  if (io::extensionOf(flags.path) != ".so") {
    if (flags.states.empty())
      flags.states.push_back({"present.*", "past_key_values.*"});
    flags.shapes.insert({"input_ids", {1, -1}});
    flags.slices = {{.output = "logits", .axis = 1, .start = -1, .size = 1}};
  }
  Decoder decoder;
  if (Error error = cli::loadModel(flags).moveInto(decoder.model))
    return error;
  if (Error error = decoder.checkSignature())
    return error;
  if (Error error = cli::createSession(decoder.model.get()).moveInto(decoder.session))
    return error;
  return decoder;
}

Error Decoder::checkSignature() {
  for (int32_t index = 0; index < mlcModelInputCount(model.get(), 0); ++index) {
    StringRef name = mlcModelInput(model.get(), 0, index)->name;
    if (!is_contained({"input_ids", "attention_mask", "position_ids", "use_cache_branch"}, name))
      return io::failure("nothing fills the input '{0}': {1}", name, signatureHint);
    isMerged |= name == "use_cache_branch";
  }
  for (int32_t index = 0; index < mlcModelResultCount(model.get(), 0); ++index)
    if (const MlcTensorInfo *result = mlcModelResult(model.get(), 0, index);
        StringRef(result->name) == "logits" && result->rank == 3)
      logitsIndex = index;
  if (logitsIndex < 0 || mlcModelStateCount(model.get()) == 0)
    return io::failure("{0}", signatureHint);
  return Error::success();
}

int64_t Decoder::vocabularySize() const {
  return mlcModelResult(model.get(), 0, logitsIndex)->shape[2];
}

Expected<io::Tensor> Decoder::createInput(const MlcTensorInfo &info, ArrayRef<int64_t> ids) const {
  StringRef name = info.name;
  SmallVector<int64_t> shape = {1, static_cast<int64_t>(ids.size())};
  if (name == "attention_mask")
    shape[1] += position;
  if (name == "use_cache_branch")
    shape = {1};
  Expected<io::Tensor> tensor = io::Tensor::create(io::i64Type, shape);
  if (!tensor)
    return tensor;
  MutableArrayRef<int64_t> values = tensor->elements<int64_t>();
  if (name == "input_ids")
    copy(ids, values.begin());
  else if (name == "position_ids")
    std::iota(values.begin(), values.end(), position);
  else
    fill(values, name == "attention_mask" || position > 0);
  return io::about(name, tensor->convertTo(info.dtype));
}

Error Decoder::call(ArrayRef<int64_t> ids) {
  int32_t count = mlcModelInputCount(model.get(), 0);
  SmallVector<io::Tensor, 4> inputs(count);
  SmallVector<DLTensor, 4> views;
  for (int32_t index = 0; index < count; ++index) {
    if (Error error =
            createInput(*mlcModelInput(model.get(), 0, index), ids).moveInto(inputs[index]))
      return error;
    views.push_back(inputs[index].view());
  }
  position += static_cast<int64_t>(ids.size());
  return cli::check(mlcSessionCall(session.get(), 0, views.data(), count, nullptr, 0));
}

// Older exporters traced a merged decoder's cached branch with one token, and it is wrong for more.
size_t Decoder::countTokensPerCall() const {
  if (isMerged)
    return position == 0 ? SIZE_MAX : 1;
  return maxTokensPerCall;
}

Expected<ArrayRef<float>> Decoder::read(ArrayRef<int64_t> ids) {
  while (!ids.empty()) {
    ArrayRef<int64_t> piece = ids.take_front(countTokensPerCall());
    if (Error error = call(piece))
      return error;
    ids = ids.drop_front(piece.size());
  }
  const DLTensor &result = *mlcSessionResult(session.get(), logitsIndex);
  ArrayRef<float> all(static_cast<const float *>(result.data),
                      result.shape[0] * result.shape[1] * result.shape[2]);
  if (result.dtype != io::f32Type) {
    if (Error error = io::Tensor::copyOf(result).moveInto(logits))
      return error;
    if (Error error = logits.convertTo(io::f32Type).moveInto(logits))
      return error;
    all = logits.elements<float>();
  }
  return all.take_back(result.shape[2]);
}

Error Decoder::reset() {
  position = 0;
  return cli::check(mlcSessionResetState(session.get()));
}

} // namespace mlc::text
