// A line on the terminal that names the stage of a long compilation.
#ifndef MLC_CLI_PROGRESS_H
#define MLC_CLI_PROGRESS_H

#include "runtime/mlc.h"

#include <chrono>

namespace mlc::cli {

// Follows the compilations that use `options`, and wipes its line when it is destroyed.
class Progress {
public:
  explicit Progress(MlcOptions *options);
  ~Progress();
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

private:
  void show(const char *stage);

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  bool shown = false;
};

} // namespace mlc::cli

#endif // MLC_CLI_PROGRESS_H
