// A line on the terminal that says how far a long job has come.
#ifndef MLC_CLI_PROGRESS_H
#define MLC_CLI_PROGRESS_H

#include "runtime/mlc.h"
#include "llvm/ADT/Twine.h"

#include <chrono>

namespace mlc::cli {

// Shows nothing unless standard error is a terminal, and wipes its line when it is destroyed.
class Progress {
public:
  Progress() = default;
  ~Progress() { wipe(); }
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

  // Names the stages of the compilations that use `options`.
  void follow(MlcOptions *options);
  // An MlcProgress for a download, whose `self` is one of these.
  static bool showDownload(void *self, const char *file, int64_t done, int64_t total);

  void show(const llvm::Twine &text);
  void wipe();

private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start = Clock::now();
  // A job that is quick shows nothing.
  Clock::time_point due = start + std::chrono::milliseconds(250);
  bool shown = false;
};

} // namespace mlc::cli

#endif // MLC_CLI_PROGRESS_H
