// Chooses the next token from a decoder's logits.
#ifndef MLC_TASKS_GENERATION_SAMPLER_H
#define MLC_TASKS_GENERATION_SAMPLER_H

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <random>
#include <vector>

namespace mlc::tasks {

class Sampler {
public:
  // A temperature of 0 takes the first of the likeliest tokens. Otherwise it draws from the fewest
  // likeliest tokens whose probabilities reach `topP`, among the `topK` likeliest unless that is 0.
  Sampler(double temperature, int64_t topK, double topP, uint64_t seed)
      : temperature(temperature), topK(topK), topP(topP), random(seed) {}

  // Gives nothing if a logit is NaN, or the largest is not finite.
  std::optional<int64_t> choose(llvm::ArrayRef<float> logits);

private:
  struct Candidate {
    double weight;
    int64_t id;
  };

  static bool isLikelier(const Candidate &a, const Candidate &b);
  double keepLikeliest();
  double keepNucleus(double total);

  double temperature;
  int64_t topK;
  double topP;
  std::mt19937_64 random;
  std::vector<Candidate> candidates;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_SAMPLER_H
