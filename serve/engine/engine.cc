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

Error Engine::enqueue(Lane &lane, std::shared_ptr<Job> job) {
  {
    std::scoped_lock lock(mutex);
    erase_if(lane.queue, isOver);
    if (std::ssize(lane.queue) >= maxQueue)
      return refuse(Status::TooMany,
                    "the model has " + Twine(maxQueue) + " unfinished requests; try again later");
    lane.queue.push_back(std::move(job));
    if (!is_contained(waiting, &lane)) {
      lane.used = std::max(lane.used, clock);
      waiting.push_back(&lane);
    }
  }
  arrived.notify_one();
  return Error::success();
}

int64_t Engine::countJobs(const Lane &lane) {
  std::scoped_lock lock(mutex);
  return std::ssize(lane.queue) - count_if(lane.queue, isOver);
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
  while (!stops) {
    Lane *lane = chooseLane();
    if (!lane) {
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
    busyInAll = busyInAll.load() + took;
  }
}

} // namespace mlc::serve
