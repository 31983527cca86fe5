#include "serve/engine/job.h"

using namespace llvm;

namespace mlc::serve {

Error clientLeft() { return refuse(Status::ClientLeft, "the client has left"); }

bool waitUnlessLeft(std::condition_variable &changed, std::unique_lock<std::mutex> &lock,
                    const HasLeft &hasLeft, function_ref<bool()> isReady) {
  constexpr std::chrono::milliseconds betweenLooks(50);
  while (!changed.wait_for(lock, betweenLooks, isReady))
    if (hasLeft())
      return false;
  return true;
}

void Job::abandon() {
  std::scoped_lock lock(mutex);
  over = true;
  if (cancel)
    cancel(true);
}

void Job::end(Error error) {
  std::optional<Refusal> refusal;
  if (error)
    refusal = describe(std::move(error));
  {
    std::scoped_lock lock(mutex);
    if (over.exchange(true))
      return;
    failure = std::move(refusal);
  }
  changed.notify_one();
}

Error Job::runCancellable(function_ref<void(bool)> setCancelled, function_ref<Error()> work) {
  std::unique_lock lock(mutex);
  setCancelled(over);
  cancel = setCancelled;
  lock.unlock();
  Error error = work();
  lock.lock();
  cancel = nullptr;
  return error;
}

Error Job::waitUntil(const HasLeft &hasLeft, function_ref<bool()> isReady) {
  std::unique_lock lock(mutex);
  if (!waitUnlessLeft(changed, lock, hasLeft, [&] { return over || isReady(); }))
    return clientLeft();
  return failure ? refuse(*failure) : Error::success();
}

} // namespace mlc::serve
