#include "library/background.h"

#include "compiler/threads/isolation.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <utility>

namespace mlc {
namespace {

// Neither has a destructor, since a host may free a model after this file's globals are gone.
std::mutex mutex;
Thread *running = nullptr;

void finishLocked() { delete std::exchange(running, nullptr); }

// The child has no such thread, nor one that holds the lock.
void forgetInChild() {
  std::construct_at(&mutex);
  running = nullptr;
}

} // namespace

void startInBackground(std::function<void()> work) {
  static std::atomic_flag isWatching;
  if (!isWatching.test_and_set())
    std::atexit(finishBackground);
  auto isolated = [work = std::move(work)] {
    try {
      runIsolated([work] {
        work();
        return MLC_OK;
      });
    } catch (const std::bad_alloc &) {
      return;
    }
  };
  std::scoped_lock lock(mutex);
  finishLocked();
  running = Thread::start(isolated).release();
  if (!running)
    isolated();
}

void finishBackground() {
  std::scoped_lock lock(mutex);
  finishLocked();
}

[[gnu::constructor]] static void watchForks() { pthread_atfork(nullptr, nullptr, forgetInChild); }

} // namespace mlc
