// Chooses the next token from a decoder's logits.
#ifndef MLC_CLI_TEXT_SAMPLER_H
#define MLC_CLI_TEXT_SAMPLER_H

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <random>
#include <vector>

namespace mlc::text {

class Sampler {
public:
  // A temperature of 0 takes the first of the likeliest tokens. Otherwise it draws from the fewest
  // likeliest tokens whose probabilities reach `topP`.
  Sampler(double temperature, double topP, uint64_t seed)
      : temperature(temperature), topP(topP), random(seed) {}

  // Gives nothing if a logit is NaN, or the largest is not finite.
  std::optional<int64_t> choose(llvm::ArrayRef<float> logits);

private:
  struct Candidate {
    double weight;
    int64_t id;
  };

  double keepNucleus(double total);

  double temperature;
  double topP;
  std::mt19937_64 random;
  std::vector<Candidate> candidates;
};

} // namespace mlc::text

#endif // MLC_CLI_TEXT_SAMPLER_H
