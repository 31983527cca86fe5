#include "serve/engine/engine.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace mlc::serve {

static bool isOver(const std::shared_ptr<Job> &job) { return job->isOver(); }

Engine::~Engine() {
  {
    std::scoped_lock lock(mutex);
    stops = true;
  }
  arrived.notify_one();
  thread.join();
}

void Engine::enqueue(Lane &lane, std::shared_ptr<Job> job) {
  {
    std::scoped_lock lock(mutex);
    erase_if(lane.queue, isOver);
    lane.queue.push_back(std::move(job));
    if (!is_contained(waiting, &lane)) {
      lane.used = std::max(lane.used, clock);
      waiting.push_back(&lane);
    }
  }
  arrived.notify_one();
}

Lane *Engine::chooseLane() {
  for (Lane *lane : waiting)
    erase_if(lane->queue, isOver);
  erase_if(waiting, [](Lane *lane) { return lane->queue.empty(); });
  return waiting.empty() ? nullptr : *std::ranges::min_element(waiting, {}, &Lane::used);
}

void Engine::run() {
  pthread_setname_np(pthread_self(), "mlc-engine");
  std::unique_lock lock(mutex);
  std::chrono::nanoseconds mostUsed{};
  while (!stops) {
    Lane *lane = chooseLane();
    if (!lane) {
      // Nobody is owed the time that the last lanes took.
      clock = mostUsed;
      arrived.wait(lock);
      continue;
    }
    clock = lane->used;
    Jobs jobs = lane->queue;
    lock.unlock();
    auto start = std::chrono::steady_clock::now();
    lane->takeTurn(jobs);
    auto took = std::chrono::steady_clock::now() - start;
    lock.lock();
    lane->used += took;
    mostUsed = std::max(mostUsed, lane->used);
    busyInAll = busyInAll.load() + took;
  }
}

} // namespace mlc::serve
