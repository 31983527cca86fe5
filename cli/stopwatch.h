// Timing the parts of a command.
#ifndef MLC_CLI_STOPWATCH_H
#define MLC_CLI_STOPWATCH_H

#include <chrono>

namespace mlc::cli {

// Adds the time until it is destroyed to a total.
class Stopwatch {
public:
  explicit Stopwatch(double &milliseconds) : total(milliseconds) {}
  ~Stopwatch() { total += std::chrono::duration<double, std::milli>(Clock::now() - start).count(); }
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;

private:
  using Clock = std::chrono::steady_clock;

  double &total;
  Clock::time_point start = Clock::now();
};

template <typename Work>
auto timed(double &milliseconds, const Work &work) {
  Stopwatch stopwatch(milliseconds);
  return work();
}

} // namespace mlc::cli

#endif // MLC_CLI_STOPWATCH_H
