// The fields that OpenAI's two kinds of completion have in common.
#ifndef MLC_SERVE_PROTOCOLS_SAMPLING_H
#define MLC_SERVE_PROTOCOLS_SAMPLING_H

#include "serve/protocols/fields.h"

namespace mlc::serve {

struct SamplingFields {
  explicit SamplingFields(const Field &root);

  // For the choice of that number among those of one prompt.
  llvm::Expected<Owned<MlcSampling>> create(int64_t maxTokens, int64_t choice) const;

  int64_t choicesPerPrompt;
  bool streams, streamsUsage;

private:
  double temperature, topP, presencePenalty, frequencyPenalty;
  int64_t topK;
  std::optional<double> repetitionPenalty;
  std::optional<int64_t> seed;
  std::vector<llvm::StringRef> stops;
  std::vector<std::pair<int64_t, double>> biases;
};

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_SAMPLING_H
