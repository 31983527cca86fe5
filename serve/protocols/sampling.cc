#include "serve/protocols/sampling.h"

#include "serve/settings.h"

using namespace llvm;

namespace mlc::serve {

SamplingFields::SamplingFields(const Field &root)
    : choicesPerPrompt(root["n"].integer(1, maxChoicesPerRequest).value_or(1)),
      streams(root["stream"].flag().value_or(false)),
      streamsUsage(root["stream_options"]["include_usage"].flag().value_or(false)),
      temperature(root["temperature"].number(0, 2).value_or(1)),
      topP(root["top_p"].number(0, 1).value_or(1)),
      presencePenalty(root["presence_penalty"].number(-2, 2).value_or(0)),
      frequencyPenalty(root["frequency_penalty"].number(-2, 2).value_or(0)),
      // vLLM's clients say "all" with -1.
      topK(std::max<int64_t>(root["top_k"].integer(-1).value_or(0), 0)),
      repetitionPenalty(root["repetition_penalty"].number(0, 1000)), seed(root["seed"].integer()) {
  root["stream_options"]["include_obfuscation"].allowOnly({false});
  for (const Field &stop : root["stop"].listOrOne(0, maxStopsPerRequest)) {
    stops.push_back(stop.text().value_or(""));
    if (stops.back().empty() || std::ssize(stops.back()) > maxStopBytes)
      stop.refuse("must have 1 to " + Twine(maxStopBytes) + " bytes");
  }
  constexpr int64_t maxBiases = 1024;
  for (auto &[key, bias] : root["logit_bias"].entries(maxBiases)) {
    int64_t token = 0;
    if (key.getAsInteger(10, token))
      bias.refuse("is not a token's id");
    biases.emplace_back(token, bias.number(-100, 100).value_or(0));
  }
  root.ignore({"user"});
}

Expected<Owned<MlcSampling>> SamplingFields::create(int64_t maxTokens, int64_t choice) const {
  Expected<Owned<MlcSampling>> owner = take<MlcSampling>(mlcSamplingCreate);
  if (!owner)
    return owner;
  MlcSampling *sampling = owner->get();
  MlcStatus status = MLC_OK;
  auto note = [&](MlcStatus next) { status = next == MLC_OK ? status : next; };
  note(mlcSamplingSetMaxTokens(sampling, maxTokens));
  // A nucleus of no probability still has the likeliest token.
  note(mlcSamplingSetTemperature(sampling, topP == 0 ? 0 : temperature));
  note(mlcSamplingSetTopP(sampling, topP == 0 ? 1 : topP));
  note(mlcSamplingSetTopK(sampling, topK));
  note(mlcSamplingSetPenalties(sampling, presencePenalty, frequencyPenalty));
  if (repetitionPenalty)
    note(mlcSamplingSetRepetitionPenalty(sampling, *repetitionPenalty));
  if (seed)
    note(mlcSamplingSetSeed(sampling, static_cast<uint64_t>(*seed) + choice));
  for (StringRef stop : stops)
    note(mlcSamplingAddStop(sampling, textOf(stop)));
  for (auto [token, bias] : biases)
    note(mlcSamplingAddBias(sampling, token, bias));
  if (Error error = checkTask(status))
    return error;
  return owner;
}

} // namespace mlc::serve
