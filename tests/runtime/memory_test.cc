#include "tests/runtime/fake_model.h"

#include <catch2/catch_get_random_seed.hpp>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <random>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace mlc::test {
namespace {

int64_t stat(const Session &session, MlcStat which) { return mlcSessionStat(session.get(), which); }

TEST_CASE("temporaries that do not live together share memory") {
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    void *first = mlcRtAlloc(context, 1000), *second = mlcRtAlloc(context, 1000);
    mlcRtFree(context, first);
    void *third = mlcRtAlloc(context, 500), *fourth = mlcRtAlloc(context, 500);
    CHECK(third == first);
    for (void *block : {second, third, fourth})
      mlcRtFree(context, block);
    return 0;
  }};
  Session session = model.start();
  require(call(session));
  CHECK(stat(session, MLC_STAT_ARENA_BYTES) == 2048);
}

TEST_CASE("live temporaries never overlap, and a repeated call allocates nothing") {
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    std::mt19937_64 random(Catch::getSeed());
    std::vector<std::pair<char *, int64_t>> live;
    for (int step = 0; step < 2000 || !live.empty(); ++step) {
      if (step >= 2000 || (!live.empty() && random() % 100 < 47)) {
        auto victim = live.begin() + static_cast<int64_t>(random() % live.size());
        mlcRtFree(context, victim->first);
        live.erase(victim);
        continue;
      }
      // The largest need further chunks.
      auto bytes = static_cast<int64_t>(random() % (1 << random() % 26));
      auto *block = static_cast<char *>(mlcRtAlloc(context, bytes));
      auto overlaps = [&](const auto &other) {
        return block == other.first ||
               (block < other.first + other.second && other.first < block + bytes);
      };
      if (!block || reinterpret_cast<uintptr_t>(block) % MLC_ALIGNMENT ||
          std::ranges::any_of(live, overlaps))
        return 1;
      live.emplace_back(block, bytes);
    }
    return 0;
  }};
  int64_t liveBefore = mlcLiveBytes();
  Session session = model.start();
  require(call(session));
  int64_t allocations = stat(session, MLC_STAT_ALLOCATIONS),
          arena = stat(session, MLC_STAT_ARENA_BYTES);
  require(call(session));
  CHECK(stat(session, MLC_STAT_ALLOCATIONS) == allocations);
  CHECK(stat(session, MLC_STAT_ARENA_BYTES) == arena);
  CHECK(stat(session, MLC_STAT_LEAKED_BYTES) == 0);
  session.reset();
  CHECK(mlcLiveBytes() == liveBefore);
}

TEST_CASE("what a call leaves behind is reclaimed, and counted unless it failed") {
  MlcErrorSite error = 1;
  FakeModel model{[&](MlcContext *context, const MlcBuffer *) {
    mlcRtAlloc(context, 640);
    return error;
  }};
  Session session = model.start();
  checkFails(call(session), MLC_RUN_ERROR, "line 1: it failed");
  error = 0;
  require(call(session));
  CHECK(stat(session, MLC_STAT_ARENA_BYTES) == 640);
  CHECK(stat(session, MLC_STAT_LEAKED_BYTES) == 640);
}

TEST_CASE("an impossible allocation is an error with its place") {
  int64_t bytes = 0;
  FakeModel model{
      [&](MlcContext *context, const MlcBuffer *) { return mlcRtAlloc(context, bytes) ? 0 : 1; }};
  Session session = model.start();
  for (int64_t impossible : {int64_t{-1}, int64_t{1} << 47, INT64_MAX}) {
    bytes = impossible;
    checkFails(call(session), MLC_OUT_OF_MEMORY, "line 1: it failed (cannot allocate");
  }
  bytes = 1;
  require(call(session));
}

// Runs `access` on a temporary of 16 floats, and an input of 3.
Session startGuarded(const std::function<void(float *temporary, const float *input)> &access) {
  FakeModel model{[=](MlcContext *context, const MlcBuffer *inputs) {
                    auto *temporary = static_cast<float *>(mlcRtAlloc(context, 64));
                    access(temporary, static_cast<const float *>(inputs->data));
                    mlcRtFree(context, temporary);
                    return 0;
                  },
                  {{"x", {3}}}};
  Session session = model.start();
  require(mlcSessionGuard(session.get()));
  return session;
}

TEST_CASE("a guarded session poisons new memory and catches stray writes") {
  Tensor x{{3}, {1, 2, 3}};
  require(call(startGuarded([](float *temporary, const float *input) {
                 CHECK(std::isnan(temporary[0]));
                 CHECK(std::isnan(temporary[16 + MLC_READ_SLACK / 4 - 1]));
                 CHECK(input[2] == 3);
               }),
               x.view()));
  for (int index : {-1, 16})
    checkFails(call(startGuarded([=](float *temporary, const float *) { temporary[index] = 0; }),
                    x.view()),
               MLC_INTERNAL_ERROR, "wrote outside a buffer");
}

TEST_CASE("a guarded session crashes on a read beside an input") {
  for (int index : {-1, 3}) {
    Session session =
        startGuarded([=](float *temporary, const float *input) { *temporary = input[index]; });
    Tensor x{{3}, {1, 2, 3}};
    pid_t child = fork();
    if (child == 0) {
      rlimit noCore{};
      setrlimit(RLIMIT_CORE, &noCore);
      std::signal(SIGSEGV, SIG_DFL);
      // The two sides are guarded in turn.
      call(session, x.view());
      call(session, x.view());
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(WTERMSIG(status) == SIGSEGV);
  }
}

} // namespace
} // namespace mlc::test
