#include "serve/engine/job.h"

using namespace llvm;

namespace mlc::serve {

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
  constexpr std::chrono::milliseconds betweenLooks(50);
  std::unique_lock lock(mutex);
  while (!changed.wait_for(lock, betweenLooks, [&] { return over || isReady(); }))
    if (hasLeft())
      return refuse(Status::ClientLeft, "the client has left");
  return failure ? refuse(*failure) : Error::success();
}

} // namespace mlc::serve
