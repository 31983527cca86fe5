#include "tasks/generation/decoder_model.h"

#include "io/error.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr StringLiteral needs =
    "generating needs a decoder with input_ids, attention_mask, optional position_ids and "
    "past_key_values.* as inputs, and logits and present.* as results";

MlcStatus readOneSequence(MlcOptions *options) {
  MlcStatus status =
      mlcOptionsPinShape(options, "input_ids", 2, std::array<int64_t, 2>{1, -1}.data());
  return status != MLC_OK ? status : mlcOptionsSliceResult(options, "logits", 1, -1, 1);
}

MlcStatus keepCache(MlcOptions *options, bool hasEncoder) {
  if (mlcOptionsStateCount(options) > 0)
    return MLC_OK;
  if (!hasEncoder)
    return mlcOptionsAddState(options, "present.*", "past_key_values.*");
  MlcStatus status =
      mlcOptionsAddState(options, "present.*.decoder.key", "past_key_values.*.decoder.key");
  return status != MLC_OK ? status
                          : mlcOptionsAddState(options, "present.*.decoder.value",
                                               "past_key_values.*.decoder.value");
}

Error checkDecoder(const MlcModel *model, bool hasEncoder) {
  auto isKnown = [&](StringRef name) {
    return is_contained({"input_ids", "attention_mask", "decoder_attention_mask", "position_ids",
                         "cache_position", "use_cache_branch", "num_logits_to_keep",
                         "logits_to_keep"},
                        name) ||
           (hasEncoder && (name == "encoder_hidden_states" || name == "encoder_attention_mask" ||
                           isEncoderCache(name)));
  };
  if (Error error = checkInputs(model, isKnown, needs))
    return error;
  int32_t logits = findResult(model, "logits");
  if (logits < 0 || mlcModelResult(model, 0, logits)->rank != 3 || !findInput(model, "input_ids"))
    return io::failure("{0}", needs);
  return Error::success();
}

} // namespace

bool isEncoderCache(StringRef input) {
  return input.starts_with(pastPrefix) && input.contains(".encoder.");
}

Expected<std::shared_ptr<const DecoderModel>> DecoderModel::load(const ModelFiles &files,
                                                                 const MlcOptions *options) {
  auto model = std::make_shared<DecoderModel>();
  bool hasEncoder = !files.encoder.empty();
  auto adjust = [&](MlcOptions *adjusted) {
    MlcStatus status = readOneSequence(adjusted);
    return status != MLC_OK ? status : keepCache(adjusted, hasEncoder);
  };
  if (Error error = loadModel(files.main, options, adjust).moveInto(model->main))
    return error;
  if (Error error = checkDecoder(model->main.get(), hasEncoder))
    return error;
  if (mlcModelStateCount(model->main.get()) == 0)
    return io::failure("{0}", needs);
  model->isMerged = findInput(model->main.get(), "use_cache_branch") != nullptr;
  if (!files.first.empty()) {
    if (Error error = loadModel(files.first, options, readOneSequence).moveInto(model->first))
      return error;
    if (Error error = checkDecoder(model->first.get(), hasEncoder))
      return error;
  }
  if (hasEncoder) {
    if (Error error = loadModel(files.encoder, options).moveInto(model->encoder))
      return error;
    const MlcTensorInfo *result = mlcModelResult(model->encoder.get(), 0, 0);
    if (!result || result->rank != 3)
      return io::failure("{0} gives no hidden states", files.encoder);
    if (!model->first && !model->isMerged)
      return io::failure("{0} needs the decoder_model that starts its cache beside it", files.main);
  }
  return model;
}

int64_t DecoderModel::vocabularySize() const {
  return mlcModelResult(main.get(), 0, findResult(main.get(), "logits"))->shape[2];
}

} // namespace mlc::tasks
