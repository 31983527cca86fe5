#include "tasks/generation/sequence.h"

#include "io/error.h"

using namespace llvm;

namespace mlc::tasks {

Expected<Generator> Generator::load(const Folder &folder, std::shared_ptr<const TextSetup> text,
                                    const MlcOptions *options) {
  Expected<ModelFiles> files = folder.findModel();
  if (!files)
    return files.takeError();
  Expected<ModelConfig> config = folder.readConfig();
  if (!config)
    return config.takeError();
  Generator generator{.text = std::move(text),
                      .rules = Rules(config->generation, config->endTokens),
                      .contextLength = config->contextLength};
  if (!files->encoder.empty()) {
    if (!config->startToken)
      return io::failure(
          "the model has an encoder, but no decoder_start_token_id in its config.json");
    generator.startToken = *config->startToken;
  }
  if (Error error = DecoderModel::load(*files, options).moveInto(generator.model))
    return error;
  if (const MlcModel *encoder = generator.model->encoder.get())
    if (Error error = checkInputs(
            encoder, [](StringRef name) { return name == "input_ids" || name == "attention_mask"; },
            "generating needs an encoder of text"))
      return error;
  return generator;
}

Expected<Sequence> Sequence::create(const Generator &generator) {
  Sequence sequence;
  sequence.generator = generator;
  if (Error error = Decoder::create(generator.model).moveInto(sequence.decoder))
    return error;
  return sequence;
}

Error Sequence::reset() {
  current.reset();
  return decoder.reset();
}

Error Sequence::copyCache(const Sequence &source) {
  current.reset();
  return decoder.copyCache(source.decoder);
}

Error Sequence::checkPrompt(ArrayRef<int64_t> prompt) const {
  if (prompt.empty())
    return io::failure("the prompt has no tokens");
  if (std::ssize(prompt) > generator.contextLength)
    return fail(MLC_TOO_LONG,
                formatv("the prompt has {0} tokens, but the model's context holds {1}",
                        prompt.size(), generator.contextLength));
  // ONNX's Gather would take a negative id from the end. An encoder's vocabulary may be its own.
  int64_t size = generator.model->encoder ? -1 : generator.model->vocabularySize();
  for (int64_t id : prompt)
    if (id < 0 || (size >= 0 && id >= size))
      return io::failure("the prompt has the id {0}, which is not in the model's vocabulary", id);
  return Error::success();
}

Error Sequence::start(ArrayRef<int64_t> prompt, MlcPromptKind kind, const Sampling &sampling) {
  current.reset();
  if (Error error = checkPrompt(prompt))
    return error;
  if (!generator.text && !sampling.stops.empty())
    return io::failure("a stop string needs the model's tokenizer");
  int64_t size = generator.model->vocabularySize();
  for (auto [id, bias] : sampling.preferences.biases)
    if (id < 0 || (size >= 0 && id >= size))
      return io::failure("the id {0} has a bias, but is not in the model's vocabulary", id);
  bool hasEncoder = generator.model->encoder != nullptr;
  Run &run =
      current.emplace(generator.rules,
                      Sampler(sampling.temperature, sampling.topK, sampling.topP,
                              sampling.seed ? *sampling.seed : std::random_device()()),
                      sampling.maxTokens, hasEncoder ? Ids{generator.startToken} : prompt.vec(),
                      hasEncoder ? prompt.vec() : Ids());
  run.rules.repetitionPenalty = sampling.repetitionPenalty.value_or(run.rules.repetitionPenalty);
  run.rules.preferences = sampling.preferences;
  run.readBefore = decoder.countRead();
  if (!generator.text)
    return Error::success();
  const Tokenizer &tokenizer = generator.text->tokenizer;
  for (const std::string &stop : sampling.stops)
    if (std::optional<int64_t> token = tokenizer.findSpecialToken(stop))
      run.stopTokens.push_back(*token);
  bool hasText = !all_of(prompt, [&](int64_t id) { return tokenizer.isSilent(id); });
  run.stream.emplace(
      tokenizer,
      TextStream::Settings{.continues = kind == MLC_PROMPT_TEXT && !hasEncoder && hasText,
                           .removesStraySpaces = hasEncoder && generator.text->removesStraySpaces,
                           .stops = sampling.stops});
  return Error::success();
}

MlcStop Sequence::findStop(const Run &run) const {
  bool isAtLimit = run.generated == run.maxTokens;
  bool wasForced = isAtLimit && !run.rules.forcedLast.empty();
  if (!wasForced && is_contained(run.rules.endTokens, run.ids.back()))
    return MLC_STOP_END_TOKEN;
  if (!wasForced && is_contained(run.stopTokens, run.ids.back()))
    return MLC_STOP_STRING;
  if (isAtLimit)
    return MLC_STOP_MAX_TOKENS;
  return std::ssize(run.ids) > generator.contextLength ? MLC_STOP_CONTEXT_FULL : MLC_STOP_NONE;
}

Expected<Caller &> Sequence::prepareStep(size_t maxRead) {
  if (!current)
    return io::failure("the sequence has not been started, or has ended");
  Run &run = *current;
  if (Ids source = std::exchange(run.source, {}); !source.empty()) {
    Expected<io::Tensor> ids = createIntegers({1, std::ssize(source)}, source);
    if (Error error = ids ? decoder.encode(*ids) : ids.takeError())
      return error;
  }
  return decoder.prepareRead(run.ids, maxRead);
}

Expected<const MlcStep *> Sequence::finishStep(Run &run) {
  Expected<ArrayRef<float>> predicted = decoder.finishRead(run.ids);
  if (!predicted)
    return predicted.takeError();
  if (predicted->empty())
    return nullptr;
  logits.assign(predicted->begin(), predicted->end());
  run.rules.apply(logits, {run.ids, run.generated, run.generated + 1 == run.maxTokens});
  std::optional<int64_t> token = run.sampler.choose(logits);
  if (!token)
    return fail(MLC_RUN_ERROR,
                formatv("the logits after {0} tokens are not finite", run.ids.size()));
  run.ids.push_back(*token);
  ++run.generated;
  MlcStop stop = findStop(run);
  if (run.stream) {
    if (Error error = run.stream->add(*token))
      return error;
    text = run.stream->take(/*isLast=*/stop != MLC_STOP_NONE);
    stop = run.stream->isStopped() ? MLC_STOP_STRING : stop;
  }
  int64_t read = decoder.countRead() - std::exchange(run.readBefore, decoder.countRead());
  latest = {*token, {text.c_str(), text.size()}, stop, read};
  return &latest;
}

std::vector<Expected<const MlcStep *>> Sequence::stepTogether(ArrayRef<Sequence *> sequences,
                                                              size_t maxRead) {
  std::vector<Expected<Caller &>> prepared;
  SmallVector<Caller *> callers;
  for (Sequence *sequence : sequences)
    if (Expected<Caller &> &caller = prepared.emplace_back(sequence->prepareStep(maxRead)))
      callers.push_back(&*caller);
  Caller::callPrepared(callers);
  std::vector<Expected<const MlcStep *>> steps;
  for (auto [sequence, caller] : zip_equal(sequences, prepared)) {
    std::optional<Run> &run = sequence->current;
    Expected<const MlcStep *> &step =
        steps.emplace_back(caller && run ? sequence->finishStep(*run) : caller.takeError());
    if (!step || (*step && (*step)->stop != MLC_STOP_NONE))
      run.reset();
  }
  return steps;
}

Expected<const MlcStep &> Sequence::step() {
  for (;;) {
    Expected<const MlcStep *> next = std::move(stepTogether({this}, SIZE_MAX).front());
    if (!next)
      return next.takeError();
    if (*next)
      return **next;
  }
}

} // namespace mlc::tasks
