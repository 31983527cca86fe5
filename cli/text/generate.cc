#include "cli/text/generate.h"

#include "cli/io/error.h"
#include "cli/io/print.h"
#include "cli/text/decoder.h"
#include "cli/text/model_folder.h"
#include "cli/text/sampler.h"
#include "cli/text/unicode.h"
#include "llvm/Support/ConvertUTF.h"

#include <chrono>
#include <cmath>

using namespace llvm;

namespace mlc::text {
namespace {

using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Request {
  std::vector<int64_t> prompt;
  ModelConfig config;
  std::optional<Tokenizer> tokenizer;
  uint64_t seed = 0;
};

struct Outcome {
  std::vector<int64_t> tokens;
  StringRef stopReason;
  // Until the first token is chosen, and from then on.
  double prefillSeconds = 0;
  double decodeSeconds = 0;
};

// Prints whole characters as their tokens arrive, or ids if there is no tokenizer.
class Printer {
public:
  explicit Printer(const std::optional<Tokenizer> &tokenizer) : tokenizer(tokenizer) {}

  void add(int64_t id) {
    pending += tokenizer ? tokenizer->decode(id) : (started ? "," : "") + std::to_string(id);
    started = true;
    size_t last = pending.size();
    while (last > 0 && isContinuation(pending[last - 1]))
      --last;
    bool partial = last > 0 && last - 1 + getNumBytesForUTF8(pending[last - 1]) > pending.size();
    print(partial ? last - 1 : pending.size());
  }

  void finish() {
    pending += '\n';
    print(pending.size());
  }

private:
  void print(size_t size) {
    StringRef text = StringRef(pending).take_front(size);
    outs() << (outs().is_displayed() ? io::printable(text) : text.str());
    outs().flush();
    pending.erase(0, size);
  }

  const std::optional<Tokenizer> &tokenizer;
  std::string pending;
  bool started = false;
};

Error checkFlags(const GenerateFlags &flags) {
  if (flags.prompt.has_value() == !flags.promptIds.empty())
    return io::failure("give either --prompt or --prompt-ids");
  if (flags.maxTokens < 1)
    return io::failure("--max-tokens must be at least 1");
  if (!std::isfinite(flags.temperature) || flags.temperature < 0)
    return io::failure("--temperature must be 0 or more");
  if (!(flags.topP > 0 && flags.topP <= 1))
    return io::failure("--top-p must be above 0 and at most 1");
  if (flags.topP < 1 && flags.temperature == 0)
    return io::failure("--top-p needs a --temperature above 0");
  return Error::success();
}

Expected<Request> prepare(StringRef modelPath, const GenerateFlags &flags) {
  if (Error error = checkFlags(flags))
    return error;
  Request request{.prompt = flags.promptIds, .seed = flags.seed.value_or(std::random_device()())};
  if (Error error = loadConfigBeside(modelPath).moveInto(request.config))
    return error;
  if (Error error = loadTokenizerBeside(modelPath).moveInto(request.tokenizer)) {
    std::string reason = toString(std::move(error));
    if (flags.prompt)
      return io::failure("{0}; --prompt-ids works without it", reason);
  }
  if (flags.prompt)
    if (Error error = io::about("--prompt", request.tokenizer->encode(*flags.prompt))
                          .moveInto(request.prompt))
      return error;
  if (request.prompt.empty())
    return io::failure("the prompt has no tokens");
  if (static_cast<int64_t>(request.prompt.size()) > request.config.contextLength)
    return io::failure("the prompt has {0} tokens, but the model's context holds {1}",
                       request.prompt.size(), request.config.contextLength);
  return request;
}

Expected<Outcome> run(Decoder &decoder, const Request &request, const GenerateFlags &flags,
                      Printer *printer) {
  if (Error error = decoder.reset())
    return error;
  Sampler sampler(flags.temperature, flags.topP, request.seed);
  Outcome outcome;
  Clock::time_point start = Clock::now();
  while (outcome.stopReason.empty()) {
    Expected<ArrayRef<float>> logits = decoder.read(
        outcome.tokens.empty() ? ArrayRef(request.prompt) : ArrayRef(outcome.tokens).take_back());
    if (!logits)
      return logits.takeError();
    std::optional<int64_t> token = sampler.choose(*logits);
    if (!token)
      return cli::fail(formatv("the logits after {0} tokens are not finite", decoder.length()),
                       cli::Exit::RunFailed);
    if (outcome.tokens.empty())
      outcome.prefillSeconds = secondsSince(start);
    outcome.tokens.push_back(*token);
    if (printer)
      printer->add(*token);
    if (is_contained(request.config.endTokens, *token))
      outcome.stopReason = "end_token";
    else if (static_cast<int64_t>(outcome.tokens.size()) == flags.maxTokens)
      outcome.stopReason = "max_tokens";
    else if (decoder.length() == request.config.contextLength)
      outcome.stopReason = "context_full";
  }
  outcome.decodeSeconds = secondsSince(start) - outcome.prefillSeconds;
  return outcome;
}

void printJson(const Request &request, const Outcome &outcome, double compileSeconds) {
  json::OStream out(outs());
  out.object([&] {
    out.attribute("prompt_tokens", json::Array(request.prompt));
    out.attribute("tokens", json::Array(outcome.tokens));
    if (request.tokenizer) {
      std::string text;
      for (int64_t id : outcome.tokens)
        text += request.tokenizer->decode(id);
      out.attribute("text", json::fixUTF8(text));
    }
    out.attribute("stop_reason", outcome.stopReason);
    out.attribute("seed", request.seed);
    out.attribute("compile_ms", 1e3 * compileSeconds);
    out.attribute("prefill_ms", 1e3 * outcome.prefillSeconds);
    auto steps = static_cast<double>(outcome.tokens.size() - 1);
    out.attribute("decode_tokens_per_s", steps > 0 ? steps / outcome.decodeSeconds : 0);
  });
  outs() << '\n';
}

} // namespace

Error generate(cli::ModelFlags model, const GenerateFlags &flags) {
  if (Error error = findDecoder(model.path).moveInto(model.path))
    return error;
  Expected<Request> request = prepare(model.path, flags);
  if (!request)
    return request.takeError();
  Clock::time_point start = Clock::now();
  Expected<Decoder> decoder = Decoder::load(model);
  if (!decoder)
    return decoder.takeError();
  double compileSeconds = secondsSince(start);
  // ONNX's Gather would take a negative id from the end.
  for (int64_t id : request->prompt)
    if (int64_t size = decoder->vocabularySize(); id < 0 || (size >= 0 && id >= size))
      return io::failure("the prompt has the id {0}, which is not in the model's vocabulary", id);

  if (flags.warmup)
    if (Error error = run(*decoder, *request, flags, nullptr).takeError())
      return error;
  Printer printer(request->tokenizer);
  Expected<Outcome> outcome = run(*decoder, *request, flags, flags.json ? nullptr : &printer);
  if (!outcome)
    return outcome.takeError();
  if (flags.json)
    printJson(*request, *outcome, compileSeconds);
  else
    printer.finish();
  if (outcome->stopReason == "context_full")
    errs() << formatv("mlc: stopped after {0} new tokens: the model's context of {1} is full\n",
                      outcome->tokens.size(), request->config.contextLength);
  return Error::success();
}

} // namespace mlc::text
