#include "serve/engine/engine.h"

#include <catch2/catch_test_macros.hpp>

using namespace mlc::serve;

namespace {

// Notes its name in each turn. A job ends when `work` returns true.
struct NamedLane : Lane {
  using Work = Job;

  NamedLane(char name, std::string &turns) : name(name), turns(turns) {}

  void takeTurn(const Jobs &jobs) override {
    turns += name;
    if (work())
      jobs.front()->end(llvm::Error::success());
  }

  char name;
  std::string &turns;
  std::function<bool()> work = [] { return true; };
};

void complete(Engine &engine, NamedLane &lane) {
  llvm::cantFail(engine.submit(lane, std::make_shared<Job>())->wait([] { return false; }));
}

} // namespace

TEST_CASE("a lane that has had a long turn waits for one whose turns are short") {
  std::string turns;
  NamedLane slow('s', turns), quick('q', turns);
  Engine engine;
  std::shared_ptr<Job> other;
  slow.work = [&] {
    if (other)
      return true;
    other = engine.submit(quick, std::make_shared<Job>());
    std::this_thread::sleep_for(std::chrono::seconds(1));
    return false;
  };
  quick.work = [&] { return turns.size() == 4; };
  complete(engine, slow);
  CHECK(turns == "sqqqs");
}

TEST_CASE("a lane owes nothing for a turn that nobody waited for") {
  std::string turns;
  NamedLane once('o', turns), busy('b', turns);
  Engine engine;
  once.work = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return true;
  };
  complete(engine, once);
  // Time for the engine to find that it is idle.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));

  std::shared_ptr<Job> second;
  busy.work = [&] {
    second = second ? second : engine.submit(once, std::make_shared<Job>());
    return turns.size() > 3;
  };
  complete(engine, busy);
  CHECK(turns == "obob");
}
