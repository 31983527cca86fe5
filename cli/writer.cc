#include "cli/writer.h"

#include "cli/io/print.h"
#include "cli/load_task.h"
#include "cli/stopwatch.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <random>

using namespace llvm;

namespace mlc::cli {
namespace {

// By their MlcStop.
constexpr StringLiteral stopNames[] = {"", "end_token", "max_tokens", "context_full",
                                       "stop_string"};

Error checkFlags(const GenerateFlags &flags) {
  if (flags.topP == 0)
    return fail("--top-p must be above 0 and at most 1");
  if (flags.temperature == 0 && (flags.topP < 1 || flags.topK > 1))
    return fail(Twine(flags.topP < 1 ? "--top-p" : "--top-k") + " needs a --temperature above 0");
  return Error::success();
}

} // namespace

Expected<Writer> Writer::open(const ModelFlags &model, const GenerateFlags &flags,
                              int64_t defaultMaxTokens) {
  if (Error error = checkFlags(flags))
    return error;
  Writer writer;
  writer.model = model;
  // The generator asks for the last position's logits itself.
  writer.model.slices.clear();
  writer.flags = flags;
  writer.seed = flags.seed.value_or(std::random_device()());
  if (Error error = writer.createSampling(defaultMaxTokens))
    return error;
  if (Error error = take<MlcTokenizer>([&](MlcTokenizer **out) {
                      return mlcTokenizerLoad(model.path.c_str(), out);
                    }).moveInto(writer.tokenizer)) {
    std::string reason = toString(std::move(error));
    if (flags.promptIds.empty())
      return fail(reason + (flags.chat ? "" : "; --prompt-ids works without it"));
  }
  return writer;
}

Error Writer::createSampling(int64_t defaultMaxTokens) {
  if (Error error = take<MlcSampling>(mlcSamplingCreate).moveInto(sampling))
    return error;
  MlcStatus status = MLC_OK;
  auto note = [&](MlcStatus next) { status = next == MLC_OK ? status : next; };
  note(mlcSamplingSetMaxTokens(sampling.get(), flags.maxTokens.value_or(defaultMaxTokens)));
  note(mlcSamplingSetTemperature(sampling.get(), flags.temperature));
  note(mlcSamplingSetTopK(sampling.get(), flags.topK));
  note(mlcSamplingSetTopP(sampling.get(), flags.topP));
  note(mlcSamplingSetSeed(sampling.get(), seed));
  if (flags.repetitionPenalty)
    note(mlcSamplingSetRepetitionPenalty(sampling.get(), *flags.repetitionPenalty));
  for (const std::string &stop : flags.stops)
    note(mlcSamplingAddStop(sampling.get(), textOf(stop)));
  return checkTask(status);
}

Expected<std::vector<int64_t>> Writer::takeIds(function_ref<MlcStatus(DLTensor **)> make) const {
  Expected<io::Tensor> tokens = takeTensor(make);
  if (!tokens)
    return tokens.takeError();
  int64_t count = tokens->shape().back(), context = mlcTokenizerContextLength(tokenizer.get());
  if (count > context)
    return fail(
        formatv("the prompt has {0} tokens, but the model's context holds {1}", count, context));
  return tokens->elements<int64_t>().take_front(count).vec();
}

Expected<std::vector<int64_t>> Writer::encode(StringRef text) const {
  MlcText view = textOf(text);
  return takeIds(
      [&](DLTensor **out) { return mlcTokenizerEncode(tokenizer.get(), &view, 1, -1, out); });
}

Expected<std::vector<int64_t>> Writer::encode(ArrayRef<Turn> turns) const {
  auto messages = map_to_vector(
      turns, [](const Turn &turn) { return MlcMessage{textOf(turn.role), textOf(turn.content)}; });
  return takeIds([&](DLTensor **out) {
    return mlcTokenizerEncodeChat(tokenizer.get(), messages.data(), std::ssize(messages), out);
  });
}

Error Writer::compile() {
  Stopwatch stopwatch(compileMilliseconds);
  auto load = [&](const char *path, const MlcOptions *options, MlcGenerator **out) {
    return mlcGeneratorLoad(path, tokenizer.get(), options, out);
  };
  if (Error error = loadTask<MlcGenerator>(model, load).moveInto(generator))
    return error;
  return take<MlcSequence>(
             [&](MlcSequence **out) { return mlcSequenceCreate(generator.get(), out); })
      .moveInto(sequence);
}

Expected<Passage> Writer::run(ArrayRef<int64_t> prompt, bool prints) const {
  if (Error error = checkTask(mlcSequenceStart(sequence.get(), prompt.data(), std::ssize(prompt),
                                               flags.chat ? MLC_PROMPT_CHAT : MLC_PROMPT_TEXT,
                                               sampling.get())))
    return error;
  Passage passage{prompt};
  while (passage.stop == MLC_STOP_NONE) {
    bool isFirst = passage.tokens.empty();
    const MlcStep *step = nullptr;
    if (Error error =
            checkTask(timed(isFirst ? passage.prefillMilliseconds : passage.decodeMilliseconds,
                            [&] { return mlcSequenceStep(sequence.get(), &step); })))
      return error;
    if (isFirst)
      passage.promptTokensRead = step->tokensRead;
    passage.tokens.push_back(step->token);
    passage.text += viewOf(step->text);
    passage.stop = step->stop;
    if (!prints)
      continue;
    std::string text =
        tokenizer ? viewOf(step->text).str() : (isFirst ? "" : ",") + std::to_string(step->token);
    outs() << (outs().is_displayed() ? io::printable(text) : text);
    if (Error error = flushOutput())
      return error;
  }
  return passage;
}

Error Writer::warmUp(ArrayRef<int64_t> prompt) {
  if (Error error = run(prompt, /*prints=*/false).takeError())
    return error;
  return checkTask(mlcSequenceReset(sequence.get()));
}

void Writer::printJson(const Passage &passage) const {
  json::OStream out(outs());
  out.object([&] {
    out.attribute("prompt_tokens", json::Array(passage.prompt));
    out.attribute("tokens", json::Array(passage.tokens));
    if (tokenizer)
      out.attribute("text", passage.text);
    out.attribute("stop_reason", stopNames[passage.stop]);
    out.attribute("seed", seed);
    out.attribute("prompt_tokens_read", passage.promptTokensRead);
    out.attribute("compile_ms", compileMilliseconds);
    out.attribute("run_ms", passage.prefillMilliseconds + passage.decodeMilliseconds);
    out.attribute("prefill_ms", passage.prefillMilliseconds);
    auto steps = static_cast<double>(passage.tokens.size() - 1);
    out.attribute("decode_tokens_per_s", steps > 0 ? 1e3 * steps / passage.decodeMilliseconds : 0);
  });
}

Expected<Passage> Writer::write(ArrayRef<int64_t> prompt) {
  Expected<Passage> passage = run(prompt, /*prints=*/!flags.json);
  if (!passage)
    return passage;
  if (flags.json)
    printJson(*passage);
  outs() << '\n';
  if (Error error = flushOutput())
    return error;
  if (passage->stop == MLC_STOP_CONTEXT_FULL)
    errs() << formatv("mlc: stopped after {0} new tokens: the model's context of {1} is full\n",
                      passage->tokens.size(), mlcGeneratorContextLength(generator.get()));
  return passage;
}

} // namespace mlc::cli
