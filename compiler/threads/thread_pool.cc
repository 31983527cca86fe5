#include "compiler/threads/thread_pool.h"

#include "compiler/threads/isolation.h"

#include "llvm/ADT/STLExtras.h"

#include <atomic>

namespace mlc {

ThreadPool::ThreadPool() : ThreadPool(llvm::hardware_concurrency().compute_thread_count() - 1) {}

ThreadPool::~ThreadPool() {
  wait();
  {
    Lock lock(mutex);
    isClosing = true;
  }
  taskAdded.notify_all();
  helpers.clear();
}

void ThreadPool::asyncEnqueue(llvm::unique_function<void()> run, llvm::ThreadPoolTaskGroup *group) {
  Lock lock(mutex);
  queue.push_back({std::move(run), group});
  if (helpers.size() < std::min<size_t>(mostHelpers, queue.size() + running.size()))
    if (std::unique_ptr<Thread> helper = startHelper([this] { help(); }))
      helpers.push_back(std::move(helper));
  lock.unlock();
  taskAdded.notify_one();
}

void ThreadPool::run(std::deque<Task>::iterator queued, Lock &lock) {
  Task task = std::move(*queued);
  queue.erase(queued);
  running.push_back(task.group);
  lock.unlock();
  runShared(task.run);
  task.run = nullptr;
  lock.lock();
  running.erase(llvm::find(running, task.group));
  taskEnded.notify_all();
}

void ThreadPool::help() {
  Lock lock(mutex);
  for (;;) {
    taskAdded.wait(lock, [&] { return isClosing || !queue.empty(); });
    if (queue.empty())
      return;
    run(queue.begin(), lock);
  }
}

void ThreadPool::wait() {
  Lock lock(mutex);
  while (helpers.empty() && !queue.empty())
    run(queue.begin(), lock);
  taskEnded.wait(lock, [&] { return queue.empty() && running.empty(); });
}

void ThreadPool::wait(llvm::ThreadPoolTaskGroup &group) {
  Lock lock(mutex);
  for (;;) {
    auto queued = llvm::find_if(queue, [&](const Task &task) { return task.group == &group; });
    if (queued != queue.end())
      run(queued, lock);
    else if (llvm::is_contained(running, &group))
      taskEnded.wait(lock);
    else
      return;
  }
}

void shareOut(size_t begin, size_t end, llvm::function_ref<void(size_t)> run) {
  thread_local ThreadPool pool;
  std::atomic<size_t> next = begin;
  llvm::ThreadPoolTaskGroup group(pool);
  for (size_t task = 0; task < std::min<size_t>(end - begin, pool.getMaxConcurrency()); ++task)
    group.async([&] {
      for (size_t index = next++; index < end; index = next++)
        run(index);
    });
  group.wait();
}

} // namespace mlc
