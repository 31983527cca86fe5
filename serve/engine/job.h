// The work that a request asks of a model.
#ifndef MLC_SERVE_ENGINE_JOB_H
#define MLC_SERVE_ENGINE_JOB_H

#include "serve/refusal.h"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

namespace mlc::serve {

// Whether a request's client has gone away.
using HasLeft = std::function<bool()>;

llvm::Error clientLeft();
// False if the client leaves before `isReady` holds.
bool waitUnlessLeft(std::condition_variable &changed, std::unique_lock<std::mutex> &lock,
                    const HasLeft &hasLeft, llvm::function_ref<bool()> isReady);

// The request's thread fills a job in, and leaves it to the engine's until it is over. It owns its
// inputs, since the request may end first.
class Job {
public:
  virtual ~Job() = default;

  // Finished, failed or abandoned.
  bool isOver() const { return over; }

  // For the request's thread.
  llvm::Error wait(const HasLeft &hasLeft) {
    return waitUntil(hasLeft, [] { return false; });
  }
  void abandon();

  // For the engine's thread. A success finishes the job.
  void end(llvm::Error error);
  // While `work` runs, abandoning the job cancels it.
  llvm::Error runCancellable(llvm::function_ref<void(bool)> setCancelled,
                             llvm::function_ref<llvm::Error()> work);

protected:
  // Also returns when the job is over. `isReady` runs under the mutex.
  llvm::Error waitUntil(const HasLeft &hasLeft, llvm::function_ref<bool()> isReady);

  std::mutex mutex;
  std::condition_variable changed;

private:
  std::atomic<bool> over = false;
  std::optional<Refusal> failure;
  llvm::function_ref<void(bool)> cancel;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_JOB_H
