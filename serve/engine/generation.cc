#include "serve/engine/generation.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace mlc::serve {
namespace {

// Of prompts. The running sequences wait for so many between two of their tokens.
constexpr int64_t tokensPerTurn = 256;
// Fewer shared tokens are not worth waiting for.
constexpr int64_t leastShared = 32;
// Reading a token takes at least as long as copying the cache of so many.
constexpr int64_t copiesPerRead = 8;

ArrayRef<int64_t> cachedTokens(const Owned<MlcSequence> &sequence) {
  const int64_t *tokens = nullptr;
  int64_t count = mlcSequenceCachedTokens(sequence.get(), &tokens);
  return {tokens, static_cast<size_t>(count)};
}

int64_t countShared(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  return mismatch(a, b).first - a.begin();
}

} // namespace

void GenerationJob::add(Piece piece) {
  {
    std::scoped_lock lock(mutex);
    pieces.push_back(std::move(piece));
  }
  if (streams)
    changed.notify_one();
}

Expected<std::vector<Piece>> GenerationJob::next(const HasLeft &hasLeft) {
  if (Error error = waitUntil(hasLeft, [&] { return streams && !pieces.empty(); }))
    return error;
  std::scoped_lock lock(mutex);
  return std::exchange(pieces, {});
}

Expected<std::unique_ptr<GenerationLane>> GenerationLane::create(const MlcGenerator *generator,
                                                                 int64_t sequences) {
  auto lane = std::make_unique<GenerationLane>();
  lane->slots.resize(sequences);
  for (Slot &slot : lane->slots)
    if (Error error = take<MlcSequence>([&](MlcSequence **out) {
                        return mlcSequenceCreate(generator, out);
                      }).moveInto(slot.sequence))
      return error;
  return lane;
}

// A prompt waits while others use up the turn, or while one is reading what it could then copy.
bool GenerationLane::shouldWait(ArrayRef<int64_t> prompt) const {
  int64_t unread = 0, sharedNow = 0, sharedLater = 0;
  for (const Slot &slot : slots) {
    ArrayRef<int64_t> cached = cachedTokens(slot.sequence);
    sharedNow = std::max(sharedNow, countShared(prompt, cached));
    if (!slot.isReadingPrompt())
      continue;
    ArrayRef<int64_t> other = slot.chosen().prompt;
    unread += std::ssize(other) - countShared(other, cached);
    sharedLater = std::max(sharedLater, countShared(prompt, other));
  }
  return unread >= tokensPerTurn || sharedLater - sharedNow >= leastShared;
}

// The free slot that the prompt goes on from, as a conversation's next turn does. If each would
// lose most of its cache, the one that was used longest ago.
GenerationLane::Slot &GenerationLane::chooseSlot(ArrayRef<int64_t> prompt) {
  return *std::ranges::max_element(slots, {}, [&](const Slot &slot) {
    ArrayRef<int64_t> cached = cachedTokens(slot.sequence);
    int64_t shared = countShared(prompt, cached);
    return std::tuple(!slot.job, 2 * shared > std::ssize(cached) ? shared : 0, -slot.lastTurn);
  });
}

Error GenerationLane::start(Slot &slot) {
  Choice &choice = slot.chosen();
  // The last token is always read. Starting the sequence refuses a prompt that has none.
  ArrayRef<int64_t> reusable = ArrayRef(choice.prompt).drop_back(choice.prompt.empty() ? 0 : 1);
  auto sharedWith = [&](const Slot &other) {
    return countShared(reusable, cachedTokens(other.sequence));
  };
  auto gainFrom = [&](const Slot &other) {
    return copiesPerRead * (sharedWith(other) - sharedWith(slot)) -
           std::ssize(cachedTokens(other.sequence));
  };
  const Slot &source = *std::ranges::max_element(slots, {}, gainFrom);
  if (gainFrom(source) > 0)
    if (Error error = checkTask(mlcSequenceCopyCache(slot.sequence.get(), source.sequence.get())))
      return error;
  choice.cachedTokens = sharedWith(slot);
  return checkTask(mlcSequenceStart(slot.sequence.get(), choice.prompt.data(),
                                    std::ssize(choice.prompt), slot.job->kind,
                                    choice.sampling.get()));
}

// Starts one choice, if it can, of the oldest job that has the fewest running.
bool GenerationLane::admit(const Jobs &jobs) {
  if (all_of(slots, [](const Slot &slot) { return slot.job != nullptr; }))
    return false;
  std::shared_ptr<GenerationJob> next;
  for (const std::shared_ptr<Job> &any : jobs) {
    auto job = std::static_pointer_cast<GenerationJob>(any);
    if (!job->isOver() && job->started < job->choices.size() &&
        (!next || job->started - job->ended < next->started - next->ended))
      next = job;
  }
  if (!next || shouldWait(next->choices[next->started].prompt))
    return false;
  Slot &slot = chooseSlot(next->choices[next->started].prompt);
  slot.job = next;
  slot.choice = next->started++;
  if (Error error = start(slot)) {
    next->end(std::move(error));
    slot.job = nullptr;
  }
  return true;
}

void GenerationLane::deliver(Slot &slot, const MlcStep &step) {
  Choice &choice = slot.chosen();
  // Not every model can go on from a part of its cache.
  if (choice.generatedTokens++ == 0)
    choice.cachedTokens =
        std::min(choice.cachedTokens, std::ssize(choice.prompt) - step.tokensRead);
  if (step.text.size > 0 || step.stop != MLC_STOP_NONE)
    slot.job->add({slot.choice, {step.text.data, step.text.size}, step.stop});
  if (step.stop == MLC_STOP_NONE)
    return;
  std::shared_ptr<GenerationJob> job = std::exchange(slot.job, nullptr);
  if (++job->ended == job->choices.size())
    job->end(Error::success());
}

void GenerationLane::takeTurn(const Jobs &jobs) {
  ++turn;
  for (Slot &slot : slots)
    if (slot.job && slot.job->isOver())
      slot.job = nullptr;
  while (admit(jobs)) {
  }
  SmallVector<Slot *> running;
  SmallVector<MlcSequence *> sequences;
  for (Slot &slot : slots)
    if (slot.job) {
      slot.lastTurn = turn;
      running.push_back(&slot);
      sequences.push_back(slot.sequence.get());
    }
  SmallVector<const MlcStep *> steps(running.size());
  SmallVector<MlcStatus> statuses(running.size());
  mlcSequenceStepBatch(sequences.data(), static_cast<int32_t>(sequences.size()), tokensPerTurn,
                       steps.data(), statuses.data());
  for (auto [slot, step, status] : zip_equal(running, steps, statuses))
    if (status != MLC_OK)
      slot->job->end(refuse(refusalFor(status, mlcSequenceError(slot->sequence.get()))));
    else if (step)
      deliver(*slot, *step);
}

} // namespace mlc::serve
