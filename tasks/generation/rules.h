// What a generation_config.json forbids, forces or penalises, whichever way tokens are chosen.
#ifndef MLC_TASKS_GENERATION_RULES_H
#define MLC_TASKS_GENERATION_RULES_H

#include "io/fields.h"

#include <vector>

namespace mlc::tasks {

// The tokens of a sequence so far.
struct History {
  llvm::ArrayRef<int64_t> ids;
  // How many of them were generated.
  int64_t generated;
  // Whether the next one is the last that may be added.
  bool isAtLimit;
};

// What a user adds to the logits. mlc_tasks.h says what each means.
struct Preferences {
  double presencePenalty = 0, frequencyPenalty = 0;
  std::vector<std::pair<int64_t, double>> biases;
};

struct Rules {
  Rules() = default;
  Rules(const io::Fields &config, std::vector<int64_t> endTokens);

  // In the order of transformers.
  void apply(llvm::MutableArrayRef<float> logits, const History &history) const;

  std::vector<int64_t> endTokens;
  Preferences preferences;
  double repetitionPenalty = 1;
  // No run of this many tokens may come twice.
  int64_t uniqueRunLength = 0;
  std::vector<std::vector<int64_t>> badWords;
  int64_t minLength = 0, minGenerated = 0;
  std::vector<int64_t> forcedSecond, forcedLast;
  std::vector<int64_t> suppressed, suppressedAtFirst;
};

// Ids that are not among the logits are passed over.
void forbid(llvm::MutableArrayRef<float> logits, llvm::ArrayRef<int64_t> ids);

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_RULES_H
