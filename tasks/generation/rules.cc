#include "tasks/generation/rules.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

bool isAmong(ArrayRef<float> logits, int64_t id) { return id >= 0 && id < std::ssize(logits); }

void force(MutableArrayRef<float> logits, ArrayRef<int64_t> ids) {
  if (!ids.empty())
    for (auto [id, logit] : enumerate(logits))
      logit = is_contained(ids, id) ? 0 : -INFINITY;
}

void penalize(MutableArrayRef<float> logits, ArrayRef<int64_t> ids, float penalty) {
  DenseSet<int64_t> seen;
  for (int64_t id : ids)
    if (isAmong(logits, id) && seen.insert(id).second)
      logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
}

void discourage(MutableArrayRef<float> logits, ArrayRef<int64_t> generated,
                const Preferences &preferences) {
  DenseMap<int64_t, int> counts;
  for (int64_t id : generated)
    if (isAmong(logits, id))
      ++counts[id];
  for (auto [id, count] : counts)
    logits[id] -=
        static_cast<float>(preferences.presencePenalty + count * preferences.frequencyPenalty);
}

// Forbids the token that would complete a run.
void forbidRun(MutableArrayRef<float> logits, ArrayRef<int64_t> ids, ArrayRef<int64_t> run) {
  if (!run.empty() && ids.take_back(run.size() - 1) == run.drop_back())
    forbid(logits, run.back());
}

} // namespace

void forbid(MutableArrayRef<float> logits, ArrayRef<int64_t> ids) {
  for (int64_t id : ids)
    if (isAmong(logits, id))
      logits[id] = -INFINITY;
}

Rules::Rules(const io::Fields &config, std::vector<int64_t> endTokens)
    : endTokens(std::move(endTokens)), repetitionPenalty(config.number("repetition_penalty", 1)),
      uniqueRunLength(config.integer("no_repeat_ngram_size").value_or(0)),
      minLength(config.integer("min_length").value_or(0)),
      minGenerated(config.integer("min_new_tokens").value_or(0)),
      forcedSecond(config.integers("forced_bos_token_id")),
      forcedLast(config.integers("forced_eos_token_id")),
      suppressed(config.integers("suppress_tokens")),
      suppressedAtFirst(config.integers("begin_suppress_tokens")) {
  for (const json::Value &value : config.list("bad_words_ids")) {
    std::vector<int64_t> word;
    json::Path::Root root;
    if (fromJSON(value, word, root) &&
        (word.size() != 1 || !is_contained(this->endTokens, word.front())))
      badWords.push_back(word);
  }
}

void Rules::apply(MutableArrayRef<float> logits, const History &history) const {
  ArrayRef<int64_t> ids = history.ids;
  for (auto [id, bias] : preferences.biases)
    if (isAmong(logits, id))
      logits[id] += static_cast<float>(bias);
  if (repetitionPenalty != 1 && repetitionPenalty > 0)
    penalize(logits, ids, static_cast<float>(repetitionPenalty));
  if (preferences.presencePenalty != 0 || preferences.frequencyPenalty != 0)
    discourage(logits, ids.take_back(history.generated), preferences);
  for (int64_t start = 0; uniqueRunLength > 0 && uniqueRunLength <= std::ssize(ids) - start;
       ++start)
    forbidRun(logits, ids, ids.slice(start, uniqueRunLength));
  for (const std::vector<int64_t> &word : badWords)
    forbidRun(logits, ids, word);
  if (std::ssize(ids) < minLength || history.generated < minGenerated)
    forbid(logits, endTokens);
  bool isForced = ids.size() == 1 && !forcedSecond.empty();
  if (isForced)
    force(logits, forcedSecond);
  if (history.isAtLimit)
    force(logits, forcedLast);
  forbid(logits, suppressed);
  if (history.generated == 0 && !isForced)
    forbid(logits, suppressedAtFirst);
}

} // namespace mlc::tasks
