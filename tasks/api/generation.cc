#include "io/error.h"
#include "tasks/api/boundary.h"
#include "tasks/generation/sequence.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <cmath>

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

struct MlcGenerator : Generator {};
struct MlcSampling : Sampling {};
struct MlcSequence : Sequence {
  std::string whyFailed;
};

MlcStatus mlcGeneratorLoad(const char *name, const MlcTokenizer *tokenizer,
                           const MlcOptions *options, MlcGenerator **generator) {
  return serveLoaded(name, generator, [&](const Folder &folder) {
    return Generator::load(folder, tokenizer ? tokenizer->setup : nullptr, options);
  });
}

void mlcGeneratorFree(MlcGenerator *generator) { delete generator; }

int64_t mlcGeneratorContextLength(const MlcGenerator *generator) {
  return generator ? generator->contextLength : unlimited;
}

bool mlcGeneratorHasEncoder(const MlcGenerator *generator) {
  return generator && generator->model->encoder;
}

MlcStatus mlcSamplingCreate(MlcSampling **sampling) {
  return serveObject({}, sampling, [] { return Expected<Sampling>(Sampling()); });
}

void mlcSamplingFree(MlcSampling *sampling) { delete sampling; }

template <typename Field, typename Value>
static MlcStatus set(MlcSampling *sampling, Field Sampling::*field, Value value, bool isValid,
                     const char *rule) {
  return serve({sampling}, [&]() -> Error {
    if (!isValid)
      return io::failure("{0}", rule);
    sampling->*field = value;
    return Error::success();
  });
}

MlcStatus mlcSamplingSetMaxTokens(MlcSampling *sampling, int64_t count) {
  return set(sampling, &Sampling::maxTokens, count, count >= 1,
             "the most tokens must be at least 1");
}

MlcStatus mlcSamplingSetTemperature(MlcSampling *sampling, double temperature) {
  return set(sampling, &Sampling::temperature, temperature,
             std::isfinite(temperature) && temperature >= 0, "the temperature must be 0 or more");
}

MlcStatus mlcSamplingSetTopK(MlcSampling *sampling, int64_t count) {
  return set(sampling, &Sampling::topK, count, count >= 0, "top-k must be 0 or more");
}

MlcStatus mlcSamplingSetTopP(MlcSampling *sampling, double probability) {
  return set(sampling, &Sampling::topP, probability, probability > 0 && probability <= 1,
             "top-p must be above 0 and at most 1");
}

MlcStatus mlcSamplingSetRepetitionPenalty(MlcSampling *sampling, double penalty) {
  return set(sampling, &Sampling::repetitionPenalty, penalty, std::isfinite(penalty) && penalty > 0,
             "the repetition penalty must be above 0");
}

MlcStatus mlcSamplingSetPenalties(MlcSampling *sampling, double presence, double frequency) {
  return serve({sampling}, [&]() -> Error {
    if (!std::isfinite(presence) || !std::isfinite(frequency))
      return io::failure("a penalty must be finite");
    sampling->preferences.presencePenalty = presence;
    sampling->preferences.frequencyPenalty = frequency;
    return Error::success();
  });
}

MlcStatus mlcSamplingAddBias(MlcSampling *sampling, int64_t token, double bias) {
  return serve({sampling}, [&]() -> Error {
    if (!std::isfinite(bias))
      return io::failure("a bias must be finite");
    sampling->preferences.biases.emplace_back(token, bias);
    return Error::success();
  });
}

MlcStatus mlcSamplingSetSeed(MlcSampling *sampling, uint64_t seed) {
  return set(sampling, &Sampling::seed, seed, true, "");
}

MlcStatus mlcSamplingAddStop(MlcSampling *sampling, MlcText stop) {
  return serve({sampling}, [&]() -> Error {
    if (view(stop).empty() || !json::isUTF8(view(stop)))
      return io::failure("a stop string must be UTF-8, and not empty");
    sampling->stops.push_back(view(stop).str());
    return Error::success();
  });
}

MlcStatus mlcSequenceCreate(const MlcGenerator *generator, MlcSequence **sequence) {
  return serveObject({generator}, sequence, [&] { return Sequence::create(*generator); });
}

void mlcSequenceFree(MlcSequence *sequence) { delete sequence; }

MlcStatus mlcSequenceReset(MlcSequence *sequence) {
  return serve({sequence}, [&] { return sequence->reset(); });
}

void mlcSequenceSetCancelled(MlcSequence *sequence, bool cancelled) {
  if (sequence)
    sequence->setCancelled(cancelled);
}

int64_t mlcSequenceCachedTokens(const MlcSequence *sequence, const int64_t **tokens) {
  ArrayRef<int64_t> cached = sequence ? sequence->cachedTokens() : ArrayRef<int64_t>();
  if (tokens)
    *tokens = cached.data();
  return std::ssize(cached);
}

MlcStatus mlcSequenceCopyCache(MlcSequence *sequence, const MlcSequence *source) {
  return serve({sequence, source}, [&] { return sequence->copyCache(*source); });
}

MlcStatus mlcSequenceStart(MlcSequence *sequence, const int64_t *prompt, int64_t count,
                           MlcPromptKind kind, const MlcSampling *sampling) {
  return serve({sequence, arrayOf(prompt, count)}, [&] {
    return sequence->start(ArrayRef(prompt, count), kind, sampling ? *sampling : MlcSampling());
  });
}

MlcStatus mlcSequenceStep(MlcSequence *sequence, const MlcStep **step) {
  return serve({sequence, step}, [&] {
    Expected<const MlcStep &> next = sequence->step();
    *step = next ? &*next : nullptr;
    return next.takeError();
  });
}

static Error checkBatch(ArrayRef<MlcSequence *> sequences, int64_t maxRead) {
  SmallPtrSet<MlcSequence *, 16> seen;
  for (auto [index, sequence] : enumerate(sequences))
    if (!sequence || !seen.insert(sequence).second)
      return io::failure("sequence {0} of the batch is null, or is given twice", index);
  return maxRead >= 1 ? Error::success() : io::failure("a step must read at least 1 token");
}

MlcStatus mlcSequenceStepBatch(MlcSequence *const *sequences, int32_t count, int64_t maxRead,
                               const MlcStep **steps, MlcStatus *statuses) {
  int32_t settled = 0;
  auto work = [&]() -> Error {
    ArrayRef batch(sequences, count);
    if (Error error = checkBatch(batch, maxRead))
      return error;
    std::optional<Failure> first;
    for (auto &step : Sequence::stepTogether(to_vector_of<Sequence *>(batch), maxRead)) {
      steps[settled] = step ? *step : nullptr;
      statuses[settled] = MLC_OK;
      if (!step) {
        Failure failure = describeFailure(step.takeError(), MLC_INVALID_ARGUMENT);
        statuses[settled] = failure.status;
        batch[settled]->whyFailed = failure.text;
        first = first.value_or(failure);
      }
      ++settled;
    }
    return first ? fail(first->status, first->text) : Error::success();
  };
  MlcStatus status =
      serve({arrayOf(sequences, count), arrayOf(steps, count), arrayOf(statuses, count)}, work);
  // The batch was refused, or ran out of memory.
  for (; steps && statuses && settled < count; ++settled) {
    steps[settled] = nullptr;
    statuses[settled] = status;
    if (sequences && sequences[settled])
      sequences[settled]->whyFailed.clear();
  }
  return status;
}

const char *mlcSequenceError(const MlcSequence *sequence) {
  return sequence && !sequence->whyFailed.empty() ? sequence->whyFailed.c_str()
                                                  : mlcTaskLastError();
}
