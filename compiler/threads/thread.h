#ifndef MLC_COMPILER_THREADS_THREAD_H
#define MLC_COMPILER_THREADS_THREAD_H

#include <functional>
#include <memory>
#include <optional>
#include <pthread.h>

namespace mlc {

// A thread from mlcStartThread. Unlike LLVM's, one that the system refuses does not end the
// process.
class Thread {
public:
  // Null if it is refused, or if the address space has no room for the heap that it would get.
  static std::unique_ptr<Thread> start(std::function<void()> body);

  Thread(const Thread &) = delete;
  Thread &operator=(const Thread &) = delete;
  // Waits for the body to end.
  ~Thread();

private:
  explicit Thread(std::function<void()> body) : body(std::move(body)) {}

  std::function<void()> body;
  std::optional<pthread_t> handle;
};

// Whether the address space has room for one more thread.
bool hasRoomForThread();

} // namespace mlc

#endif // MLC_COMPILER_THREADS_THREAD_H
