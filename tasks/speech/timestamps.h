// Whisper's tokens for times, which come in pairs around each segment of text.
#ifndef MLC_TASKS_SPEECH_TIMESTAMPS_H
#define MLC_TASKS_SPEECH_TIMESTAMPS_H

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace mlc::tasks {

// Times are in frames of the spectrogram, from the start of a window.
struct TimedTokens {
  llvm::ArrayRef<int64_t> ids;
  int64_t start, end;
};

struct Timestamps {
  // Forbids what would put times out of order or out of their pairs. `ids` were generated so far.
  void constrain(llvm::MutableArrayRef<float> logits, llvm::ArrayRef<int64_t> ids) const;

  // The segments of a window of `frames`, but for one that the window's end cut off. `frames`
  // becomes the start of the next window.
  std::vector<TimedTokens> split(llvm::ArrayRef<int64_t> ids, int64_t &frames) const;

  bool isTime(int64_t id) const { return id >= zero; }

  // The token for time 0. Those of later times follow, and end the vocabulary.
  int64_t zero = 0;
  int64_t endToken = 0;
  // How many tokens past `zero` the first segment may start.
  std::optional<int64_t> latestStart;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_SPEECH_TIMESTAMPS_H
