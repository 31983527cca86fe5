// The one thread that calls models. As no two calls overlap, all models share one crew of workers,
// and none takes cores from another's kernel.
#ifndef MLC_SERVE_ENGINE_ENGINE_H
#define MLC_SERVE_ENGINE_ENGINE_H

#include "serve/engine/job.h"
#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <thread>
#include <vector>

namespace mlc::serve {

using Jobs = std::vector<std::shared_ptr<Job>>;

// One way to use one model. It must outlive the engine.
class Lane {
public:
  virtual ~Lane() = default;

private:
  friend class Engine;

  // Does a short stretch of work, which should bring some job nearer its end. `jobs` are those that
  // are not over, the oldest first. There is at least one.
  virtual void takeTurn(const Jobs &jobs) = 0;

  // Under the engine's mutex.
  Jobs queue;
  std::chrono::nanoseconds used{};
};

// Each turn goes to the waiting lane that has used the least time, so one whose turns are long does
// not starve one whose turns are short.
class Engine {
public:
  Engine() : thread([this] { run(); }) {}
  ~Engine();

  // Dropping the result abandons the job.
  template <typename SomeLane>
  auto submit(SomeLane &lane, std::shared_ptr<typename SomeLane::Work> job) {
    enqueue(lane, job);
    return decltype(job)(job.get(), [job](Job *) { job->abandon(); });
  }

  std::chrono::nanoseconds busyTime() const { return busyInAll; }

private:
  void enqueue(Lane &lane, std::shared_ptr<Job> job);
  Lane *chooseLane();
  void run();

  std::mutex mutex;
  std::condition_variable arrived;
  std::vector<Lane *> waiting;
  // What the lane of the latest turn had used. One that was idle starts from here.
  std::chrono::nanoseconds clock{};
  std::atomic<std::chrono::nanoseconds> busyInAll{};
  bool stops = false;
  std::thread thread;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_ENGINE_H
