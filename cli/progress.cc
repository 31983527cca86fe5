#include "cli/progress.h"

#include <cstdio>
#include <unistd.h>

namespace mlc::cli {

static constexpr const char *wipeLine = "\r\033[K";

Progress::Progress(MlcOptions *options) {
  if (isatty(STDERR_FILENO))
    mlcOptionsSetProgress(
        options, [](void *self, const char *stage) { static_cast<Progress *>(self)->show(stage); },
        this);
}

Progress::~Progress() {
  if (shown)
    std::fputs(wipeLine, stderr);
}

void Progress::show(const char *stage) {
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (elapsed < std::chrono::milliseconds(250))
    return;
  std::fprintf(stderr, "%scompiling: %s (%.1f s)", wipeLine, stage, elapsed.count());
  shown = true;
}

} // namespace mlc::cli
