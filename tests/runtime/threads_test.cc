#include "runtime/cgroup.h"
#include "tests/runtime/fake_model.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <latch>
#include <numeric>
#include <thread>

namespace mlc::test {
namespace {

// Each kernel reads all that the one before wrote, by way of its scratch.
MlcErrorSite runChain(MlcContext *context, const MlcBuffer * /*inputs*/) {
  constexpr int64_t size = 24, kernels = 100;
  std::vector<int64_t> from(size), to(size);
  for (int64_t kernel = 0; kernel < kernels; ++kernel, std::swap(from, to)) {
    MlcErrorSite error =
        dispatch(context, 1 + kernel % 9, 8 + kernel * 100,
                 [&](int64_t piece, int64_t pieces, void *scratch) {
                   auto *mean = static_cast<int64_t *>(scratch);
                   *mean = std::reduce(from.begin(), from.end()) / size;
                   for (int64_t i = size * piece / pieces; i < size * (piece + 1) / pieces; ++i)
                     to[i] = (*mean)++ + 1 - (i - size * piece / pieces);
                   return 0;
                 });
    if (error || from[0] != kernel)
      return 1;
  }
  return from == std::vector(size, kernels) ? 0 : 1;
}

TEST_CASE("every piece runs once, after the kernel before it") {
  Session session = FakeModel{runChain}.start(GENERATE(1, 2, 3, 8));
  for (int calls = 0; calls < 10; ++calls)
    CHECK(call(session) == MLC_OK);
}

TEST_CASE("on 64 threads too, with long shares and with errors") {
  constexpr int64_t mostPieces = 256;
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    std::vector<int64_t> turns(mostPieces);
    for (int64_t kernel = 1; kernel <= 200; ++kernel) {
      std::atomic<int64_t> ran = 0, all = 0;
      int64_t failing = kernel % 3 ? mostPieces : kernel % 40;
      MlcErrorSite error = dispatch(context, kernel % 2 ? kernel : 100 * kernel, 8,
                                    [&](int64_t piece, int64_t pieces, void *scratch) {
                                      *static_cast<int64_t *>(scratch) = turns[piece] = kernel;
                                      ++ran;
                                      all = pieces;
                                      return piece >= failing ? static_cast<int>(piece + 1) : 0;
                                    });
      if (ran != all || std::ranges::count(turns, kernel) != all ||
          error != (failing < all ? failing + 1 : 0))
        return 1;
    }
    return 0;
  }};
  CHECK(call(model.start(GENERATE(5, 17, 64))) == MLC_OK);
}

TEST_CASE("an idle thread takes the end of a slow one's share") {
  using namespace std::chrono_literals;
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    // The leader's first piece lasts until its last has been run.
    std::promise<void> taken;
    std::future<void> wasTaken = taken.get_future();
    return dispatch(context, 100'000, 0, [&](int64_t piece, int64_t pieces, void *) {
      if (piece == 0)
        return wasTaken.wait_for(30s) == std::future_status::ready ? 0 : 1;
      if (piece == pieces / 2 - 1)
        taken.set_value();
      return 0;
    });
  }};
  CHECK(call(model.start(2)) == MLC_OK);
}

TEST_CASE("threads beyond the CPUs are not started") {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  FakeModel model{[&](MlcContext *context, const MlcBuffer *) {
    return dispatch(context, 100, 0, [&](int64_t, int64_t pieces, void *) {
      return pieces == CPU_COUNT(&cpus) ? 0 : 1;
    });
  }};
  Session session = model.start(1000);
  CHECK(call(session) == MLC_OK);
  CHECK(mlcSessionStat(session.get(), MLC_STAT_THREADS) == 1000);
}

TEST_CASE("idle workers sleep") {
  using namespace std::chrono_literals;
  Session session = FakeModel{runChain}.start(4);
  require(call(session));
  auto countRunning = [] {
    return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"),
                                 [](const auto &task) {
                                   std::string status;
                                   std::getline(std::ifstream(task.path() / "stat"), status);
                                   return status.find(") R ") != std::string::npos;
                                 });
  };
  bool isAlone = false;
  for (int look = 0; look < 3000 && !(isAlone = countRunning() == 1); ++look)
    std::this_thread::sleep_for(10ms);
  CHECK(isAlone);
}

TEST_CASE("sessions of one model run at once") {
  MlcModel *loaded = nullptr;
  require(FakeModel{runChain}.load(&loaded));
  Model model(loaded);
  std::vector<std::future<void>> users(8);
  for (std::future<void> &user : users)
    user = std::async(std::launch::async, [&] {
      Session session = createSession(model.get());
      require(mlcSessionSetThreads(session.get(), 2));
      for (int calls = 0; calls < 3; ++calls)
        require(call(session));
    });
  for (std::future<void> &user : users)
    CHECK_NOTHROW(user.get());
}

TEST_CASE("workers take part, and both they and the leader wake from sleep") {
  using namespace std::chrono_literals;
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    for (int kernel = 0; kernel < 3; ++kernel) {
      std::this_thread::sleep_for(30ms);
      // Holding the leader back until the worker has begun stops it from running both pieces.
      std::promise<void> begun;
      std::future<void> hasBegun = begun.get_future();
      if (dispatch(context, 2, 0, [&](int64_t piece, int64_t, void *) {
            if (piece == 0)
              return hasBegun.wait_for(30s) == std::future_status::ready ? 0 : 1;
            begun.set_value();
            std::this_thread::sleep_for(3ms);
            return 0;
          }))
        return 1;
    }
    return 0;
  }};
  Session session = model.start(2);
  CHECK(call(session) == MLC_OK);
  CHECK(call(session) == MLC_OK);
}

TEST_CASE("a worker that stalls holds up no call, and takes part again as soon as it can") {
  pthread_t worker{};
  bool mustMeet = true;
  Session session = FakeModel{[&](MlcContext *context, const MlcBuffer *) {
                      std::latch both(2);
                      return dispatch(context, 2, 0, [&](int64_t piece, int64_t, void *) {
                        if (mustMeet && piece == 1)
                          worker = pthread_self();
                        if (mustMeet)
                          both.arrive_and_wait();
                        return 0;
                      });
                    }}.start(2);
  require(call(session));

  // It waits in the handler of one of the few signals that it takes.
  static std::atomic<bool> isStalled;
  auto usual = std::signal(SIGTRAP, [](int) {
    for (isStalled = true; isStalled;)
      sched_yield();
  });
  pthread_kill(worker, SIGTRAP);
  while (!isStalled)
    std::this_thread::yield();
  mustMeet = false;
  CHECK(call(session) == MLC_OK);
  isStalled = false;
  mustMeet = true;
  CHECK(call(session) == MLC_OK);
  std::signal(SIGTRAP, usual);
}

TEST_CASE("a dispatch returns the error of its first failing piece, and feeds the profile") {
  FakeModel model{[](MlcContext *context, const MlcBuffer *) {
    CHECK(dispatch(context, 4, 0, [](int64_t piece, int64_t, void *) {
            return piece < 2 ? 0 : static_cast<int>(piece);
          }) == 2);
    CHECK(dispatch(context, 4, INT64_MAX, [](int64_t, int64_t, void *) { return 0; }) == -1);
    return -1;
  }};
  Session session = model.start(4);
  mlcSessionSetProfiling(session.get(), true);
  checkFails(call(session), MLC_OUT_OF_MEMORY, "bytes of scratch");
  const MlcKernelProfile *profile = mlcSessionProfile(session.get(), 0);
  CHECK(std::string(profile->name) == "kernel_0");
  CHECK(std::tuple(profile->calls, profile->flops, profile->bytes) == std::tuple(2, 20, 40));
  CHECK(mlcSessionProfile(session.get(), 1) == nullptr);
}

TEST_CASE("the tightest cgroup quota limits the threads") {
  std::filesystem::path root = makeFolder();
  auto limitFor = [&](const std::string &membership) {
    writeFile(root / "membership", membership);
    return mlcCgroupCpuLimit((root / "membership").c_str(), root.c_str());
  };
  writeFile(root / "a/cpu.max", "250000 100000\n");
  writeFile(root / "a/b/cpu.max", "max 100000\n");
  writeFile(root / "a/c/cpu.max", "50000 100000\n");
  CHECK(limitFor("0::/\n") == INT32_MAX);
  CHECK(limitFor("0::/a/b\n") == 3);
  CHECK(limitFor("0::/a/c\n") == 1);

  // A container of version 1 sees its own group at the top, under the host's name for it.
  writeFile(root / "cpu/cpu.cfs_quota_us", "400000\n");
  writeFile(root / "cpu/cpu.cfs_period_us", "100000\n");
  CHECK(limitFor("3:cpuset:/x\n") == INT32_MAX);
  CHECK(limitFor("3:cpuset:/x\n2:cpu,cpuacct:/docker/1\n") == 4);
  writeFile(root / "cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(limitFor("2:cpu:/\n") == INT32_MAX);
}

} // namespace
} // namespace mlc::test
