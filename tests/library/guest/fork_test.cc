#include "tests/library/guest/lookup.h"

#include <catch2/generators/catch_generators.hpp>

#include <atomic>
#include <future>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace mlc::test {
namespace {

TEST_CASE_METHOD(Lookup, "a child, and its child, can call, free, load and exit") {
  std::string source = GENERATE("compiler", "cache", "compiled file");
  bool callsFirst = GENERATE(false, true);
  CAPTURE(source, callsFirst);
  checkHost([&] {
    if (source == "cache") {
      useCache();
      load();
    } else if (source == "compiled file") {
      require(mlcCompileToFile(path.c_str(), nullptr, compiled.c_str()));
      path = compiled;
    }
    Model model = load();
    Session session = createSession(model.get());
    EXPECT(!callsFirst || answersRightly(session));
    auto useAndReload = [&] {
      EXPECT(answersRightly(session));
      session.reset();
      model = load();
      session = createSession(model.get());
      EXPECT(answersRightly(session));
    };
    expectInChild([&] {
      useAndReload();
      expectInChild(useAndReload);
    });
    EXPECT(answersRightly(session));
  });
}

TEST_CASE_METHOD(Lookup, "a fork may come while other threads compile, link and load") {
  checkHost([&] {
    auto work = [&] {
      require(mlcCompileToFile(recurrent.c_str(), nullptr, compiled.c_str()));
      EXPECT(evaluate(createSession(test::load(compiled).get()), wave({4})).size() == 4);
    };
    auto keepWorking = [&](const std::stop_token &stop) {
      while (!stop.stop_requested())
        work();
    };
    std::jthread first(keepWorking), second(keepWorking);
    for (int turn = 0; turn < 8; ++turn)
      expectInChild(work);
  });
}

TEST_CASE_METHOD(Lookup, "the progress callback may wait for a fork, as one in Python does") {
  checkHost([&] {
    std::thread::id loader = std::this_thread::get_id();
    int forks = 0;
    onStage = [&](const std::string &) {
      EXPECT(std::this_thread::get_id() == loader);
      std::async(std::launch::async, expectInChild, [] {}).get();
      ++forks;
    };
    EXPECT(answersRightly(load()));
    EXPECT(forks > 1);
  });
}

TEST_CASE_METHOD(Lookup, "a child that the progress callback forks gets an error") {
  checkHost([&] {
    pid_t child = -1;
    onStage = [&](const std::string &stage) { child = stage == "generate" ? fork() : child; };
    Model model;
    MlcStatus status = tryLoad(model);
    if (child == 0)
      std::exit(status == MLC_INVALID_ARGUMENT ? 0 : 1);
    int ending = -1;
    EXPECT(waitpid(child, &ending, 0) == child && ending == 0);
    EXPECT(answersRightly(model));
  });
}

} // namespace
} // namespace mlc::test
