#include "tasks/generation/sampler.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {

bool Sampler::isLikelier(const Candidate &a, const Candidate &b) {
  return std::tie(b.weight, a.id) < std::tie(a.weight, b.id);
}

// These two return the weight of what they keep.
double Sampler::keepLikeliest() {
  std::partial_sort(candidates.begin(), candidates.begin() + topK, candidates.end(), isLikelier);
  candidates.resize(topK);
  double kept = 0;
  for (const Candidate &candidate : candidates)
    kept += candidate.weight;
  return kept;
}

double Sampler::keepNucleus(double total) {
  // Together, tokens below this weigh less than what is cut, so they need no sorting.
  double floor = std::min(1.0, (1 - topP) * total / static_cast<double>(candidates.size()));
  erase_if(candidates, [&](const Candidate &candidate) { return candidate.weight < floor; });
  sort(candidates, isLikelier);
  double kept = 0;
  size_t count = 0;
  while (count < candidates.size() && (count == 0 || kept < topP * total))
    kept += candidates[count++].weight;
  candidates.resize(count);
  return kept;
}

std::optional<int64_t> Sampler::choose(ArrayRef<float> logits) {
  float largest = -INFINITY;
  int64_t likeliest = 0;
  for (size_t id = 0; id < logits.size(); ++id) {
    if (logits[id] <= largest)
      continue;
    if (std::isnan(logits[id]))
      return std::nullopt;
    largest = logits[id];
    likeliest = static_cast<int64_t>(id);
  }
  if (!std::isfinite(largest))
    return std::nullopt;
  if (temperature == 0)
    return likeliest;

  candidates.clear();
  double total = 0;
  for (auto [id, logit] : enumerate(logits)) {
    candidates.push_back({std::exp((logit - largest) / temperature), static_cast<int64_t>(id)});
    total += candidates.back().weight;
  }
  if (topK > 0 && topK < std::ssize(candidates))
    total = keepLikeliest();
  if (topP < 1)
    total = keepNucleus(total);
  // The standard fixes the engine's output, but not its distributions'.
  double target = static_cast<double>(random() >> 11) * 0x1p-53 * total;
  for (const Candidate &candidate : candidates) {
    target -= candidate.weight;
    if (target < 0)
      return candidate.id;
  }
  return likeliest;
}

} // namespace mlc::tasks
