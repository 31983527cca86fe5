#include "tasks/speech/transcriber.h"

#include "io/error.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/text_stream.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

// For a folder that does not say.
constexpr int64_t usualContext = 448;

Expected<int64_t> chooseLikeliest(ArrayRef<float> logits) {
  if (std::optional<int64_t> token = Sampler(/*temperature=*/0, 0, 1, 0).choose(logits))
    return *token;
  return fail(MLC_RUN_ERROR, "the model's logits are not finite");
}

} // namespace

Error Transcriber::readConfig(const Folder &folder) {
  auto preprocessor = folder.requireJson("preprocessor_config.json");
  if (!preprocessor)
    return preprocessor.takeError();
  io::Fields generation = text->config.generation;
  std::optional<int64_t> noTimes = generation.integer("no_timestamps_token_id");
  if (!noTimes || *noTimes < 0 || !isUInt<31>(*noTimes) || !text->config.startToken ||
      text->config.endTokens.empty())
    return io::failure("transcribing needs a Whisper model, whose generation_config.json has "
                       "no_timestamps_token_id, decoder_start_token_id and eos_token_id");
  rules = Rules(generation, text->config.endTokens);
  timestamps = {*noTimes + 1, text->config.endTokens.front(),
                generation.integer("max_initial_timestamp_index")};
  const json::Object *languages = generation["lang_to_id"].getAsObject();
  if (languages && generation.flag("is_multilingual", true)) {
    for (const auto &[token, id] : *languages)
      if (std::optional<int64_t> number = io::getInteger(id); number >= 0)
        languageTokens[StringRef(token).trim("<|>").str()] = *number;
    taskTokens = generation.part("task_to_id").integers("transcribe");
  }
  return io::about(preprocessor->second, SpectrogramSizes::read(preprocessor->first))
      .moveInto(sizes);
}

Expected<Transcriber> Transcriber::load(const Folder &folder, const MlcOptions *options) {
  Transcriber transcriber;
  Expected<ModelFiles> files = folder.findModel();
  if (!files)
    return files.takeError();
  if (files->encoder.empty())
    return io::failure(
        "transcribing needs a Whisper model, with an encoder_model.onnx beside its decoder");
  if (Error error = TextSetup::load(folder).moveInto(transcriber.text))
    return error;
  if (Error error = transcriber.readConfig(folder))
    return error;
  auto model = DecoderModel::load(*files, options);
  if (!model)
    return model.takeError();
  if (Error error = checkInputs((*model)->encoder.get(),
                                [](StringRef name) { return name == "input_features"; },
                                "Whisper's encoder takes input_features"))
    return error;
  if (Error error = Decoder::create(*model).moveInto(transcriber.decoder))
    return error;
  if (Error error = LogMel::compile(transcriber.sizes, options, transcriber.decoder.threadCount())
                        .moveInto(transcriber.logMel))
    return error;
  return transcriber;
}

Expected<std::string> Transcriber::checkLanguage(StringRef code) const {
  std::string lower = code.lower();
  if (languageTokens.empty() && (code.empty() || lower == "en"))
    return "en";
  if (code.empty() || languageTokens.contains(lower))
    return lower;
  return io::failure("the model has no language '{0}'; its codes are {1}", code,
                     languageTokens.empty() ? "en" : join(make_first_range(languageTokens), ", "));
}

Error Transcriber::start(ArrayRef<float> samples, StringRef code, bool wantsTimes) {
  spectrogram.clear();
  segments.clear();
  nextFrame = 0;
  if (Error error = checkLanguage(code).moveInto(language))
    return error;
  if (samples.empty())
    return io::failure("the recording has no samples");
  if (!all_of(samples, [](float sample) { return std::isfinite(sample); }))
    return io::failure("the recording has a sample that is not finite");
  if (Error error = logMel.compute(samples).moveInto(spectrogram))
    return error;
  seconds = static_cast<double>(samples.size()) / static_cast<double>(sizes.rate);
  // Only times can tell where the next window should start.
  isTimed = wantsTimes || std::ssize(spectrogram) > sizes.frames * sizes.bands;
  return Error::success();
}

Error Transcriber::listen(int64_t frames) {
  Expected<io::Tensor> window = io::Tensor::create(io::f32Type, {1, sizes.bands, sizes.frames});
  if (!window)
    return window.takeError();
  MutableArrayRef<float> features = window->elements<float>();
  for (int64_t frame = 0; frame < frames; ++frame)
    for (int64_t band = 0; band < sizes.bands; ++band)
      features[band * sizes.frames + frame] = spectrogram[(nextFrame + frame) * sizes.bands + band];
  return decoder.encode(*window);
}

Expected<Ids> Transcriber::createPrompt() {
  Ids prompt = {text->config.startToken.value_or(0)};
  if (language.empty()) {
    Expected<ArrayRef<float>> logits = decoder.predict(prompt);
    if (!logits)
      return logits.takeError();
    auto logitOf = [&](const auto &entry) {
      return entry.second < std::ssize(*logits) ? (*logits)[entry.second] : -INFINITY;
    };
    language = std::ranges::max_element(languageTokens, {}, logitOf)->first;
  }
  if (!languageTokens.empty())
    prompt.push_back(languageTokens.at(language));
  append_range(prompt, taskTokens);
  if (!isTimed)
    prompt.push_back(timestamps.zero - 1);
  return prompt;
}

// The likeliest tokens, without the prompt and the end token.
Expected<Ids> Transcriber::decodeWindow() {
  Expected<Ids> ids = createPrompt();
  if (!ids)
    return ids;
  size_t promptSize = ids->size();
  int64_t context =
      text->config.contextLength == unlimited ? usualContext : text->config.contextLength;
  std::vector<float> logits;
  while (std::ssize(*ids) < context) {
    Expected<ArrayRef<float>> predicted = decoder.predict(*ids);
    if (!predicted)
      return predicted.takeError();
    logits.assign(predicted->begin(), predicted->end());
    ArrayRef<int64_t> generated = ArrayRef(*ids).drop_front(promptSize);
    rules.apply(logits, {*ids, std::ssize(generated), /*isAtLimit=*/false});
    if (isTimed)
      timestamps.constrain(logits, generated);
    Expected<int64_t> token = chooseLikeliest(logits);
    if (!token)
      return token.takeError();
    if (is_contained(rules.endTokens, *token))
      break;
    ids->push_back(*token);
  }
  return ArrayRef(*ids).drop_front(promptSize).vec();
}

Error Transcriber::transcribeWindow() {
  int64_t frames = std::min(sizes.frames, std::ssize(spectrogram) / sizes.bands - nextFrame);
  if (Error error = listen(frames))
    return error;
  Expected<Ids> ids = decodeWindow();
  if (!ids)
    return ids.takeError();
  auto secondsAt = [&](int64_t frame) {
    return std::min(seconds, static_cast<double>((nextFrame + frame) * sizes.hop) /
                                 static_cast<double>(sizes.rate));
  };
  for (const TimedTokens &part :
       isTimed ? timestamps.split(*ids, frames) : std::vector<TimedTokens>{{*ids, 0, frames}}) {
    TextStream stream(text->tokenizer,
                      {.continues = true, .removesStraySpaces = text->removesStraySpaces});
    for (int64_t id : part.ids)
      if (!timestamps.isTime(id))
        if (Error error = stream.add(id))
          return error;
    if (std::string words = stream.take(/*isLast=*/true); !words.empty())
      segments.push_back({secondsAt(part.start), secondsAt(part.end), words});
  }
  nextFrame += frames;
  return Error::success();
}

// What lies past the recording's end is only the silence that filled a short one.
bool Transcriber::isReady() const {
  return !segments.empty() || nextFrame * sizes.bands >= std::ssize(spectrogram) ||
         static_cast<double>(nextFrame * sizes.hop) >= seconds * static_cast<double>(sizes.rate);
}

Expected<std::optional<Segment>> Transcriber::next() {
  while (!isReady())
    if (Error error = transcribeWindow())
      return error;
  if (segments.empty())
    return std::nullopt;
  Segment segment = std::move(segments.front());
  segments.pop_front();
  return segment;
}

} // namespace mlc::tasks
