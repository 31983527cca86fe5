#include "cli/progress.h"

#include "cli/report.h"

#include <cstdio>
#include <unistd.h>

using namespace llvm;

namespace mlc::cli {
namespace {

constexpr const char *wipeLine = "\r\033[K";

} // namespace

void Progress::follow(MlcOptions *options) {
  mlcOptionsSetProgress(
      options,
      [](void *self, const char *stage) {
        static_cast<Progress *>(self)->show(Twine("compiling: ") + stage);
      },
      this);
}

bool Progress::showDownload(void *self, const char *file, int64_t done, int64_t total) {
  constexpr int64_t barWidth = 20;
  constexpr size_t nameWidth = 24;
  std::string text = lineText(StringRef(file).take_back(nameWidth));
  if (total > 0) {
    std::string bar(done * barWidth / total, '#');
    bar.resize(barWidth, '.');
    text += " [" + bar + "]";
  }
  text += " " + withUnit(static_cast<double>(done), "B");
  static_cast<Progress *>(self)->show(
      total > 0 ? text + " of " + withUnit(static_cast<double>(total), "B") : text);
  return true;
}

void Progress::show(const Twine &text) {
  Clock::time_point now = Clock::now();
  if (now < due)
    return;
  due = now + std::chrono::milliseconds(20);
  shown = isatty(STDERR_FILENO);
  if (shown)
    std::fprintf(stderr, "%s%s (%.1f s)", wipeLine, text.str().c_str(),
                 std::chrono::duration<double>(now - start).count());
}

void Progress::wipe() {
  if (std::exchange(shown, false))
    std::fputs(wipeLine, stderr);
}

} // namespace mlc::cli
