#ifndef MLC_COMPILER_THREADS_THREAD_POOL_H
#define MLC_COMPILER_THREADS_THREAD_POOL_H

#include "compiler/threads/thread.h"

#include "llvm/Support/ThreadPool.h"

#include <vector>

namespace mlc {

// A pool of helpers (see isolation.h) that makes do with as many as it gets, even none: a thread
// that waits for a group runs its tasks too. Its threads end with it.
class ThreadPool final : public llvm::ThreadPoolInterface {
public:
  // With the waiting thread, one for each CPU.
  ThreadPool();
  explicit ThreadPool(unsigned mostHelpers) : mostHelpers(mostHelpers) {}
  ~ThreadPool() override;

  // Leaves the tasks to the helpers if there are any, so that a pool of one runs them in turn.
  void wait() override;
  void wait(llvm::ThreadPoolTaskGroup &group) override;
  unsigned getMaxConcurrency() const override { return mostHelpers + 1; }

private:
  struct Task {
    llvm::unique_function<void()> run;
    llvm::ThreadPoolTaskGroup *group;
  };
  using Lock = std::unique_lock<std::mutex>;

  void asyncEnqueue(llvm::unique_function<void()> run, llvm::ThreadPoolTaskGroup *group) override;
  void help();
  void run(std::deque<Task>::iterator queued, Lock &lock);

  const unsigned mostHelpers;
  std::mutex mutex;
  std::condition_variable taskAdded, taskEnded;
  std::deque<Task> queue;
  // The group of each task that is running.
  std::vector<llvm::ThreadPoolTaskGroup *> running;
  bool isClosing = false;
  std::vector<std::unique_ptr<Thread>> helpers;
};

// llvm::parallelFor, whose threads would last as long as the process. These end with the caller's.
void shareOut(size_t begin, size_t end, llvm::function_ref<void(size_t)> run);

} // namespace mlc

#endif // MLC_COMPILER_THREADS_THREAD_POOL_H
