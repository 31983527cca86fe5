// The runtime's threads inside a host, on a machine that seems to have 64 CPUs or more.
#include "tests/runtime/fake_model.h"
#include "tests/runtime/float_mode.h"
#include "tests/runtime/guest/host.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <dlfcn.h>
#include <latch>
#include <thread>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

constexpr int threads = 8;

// Its call ends only once each piece is on a thread of its own.
Session startMeeting(const std::function<bool()> &holdsOnEachThread = [] { return true; }) {
  return FakeModel{[=](MlcContext *context, const MlcBuffer *) {
           std::latch everyone(threads);
           return dispatch(context, threads, 0, [&](int64_t, int64_t, void *) {
             everyone.arrive_and_wait();
             return holdsOnEachThread() ? 0 : 1;
           });
         }}
      .start(threads);
}

// Its call succeeds on any number of threads.
Session startCounting() {
  return FakeModel{[](MlcContext *context, const MlcBuffer *) {
           std::atomic<int> done = 0;
           dispatch(context, threads, 0, [&](int64_t piece, int64_t, void *) {
             done += 1 << piece;
             return 0;
           });
           return done == (1 << threads) - 1 ? 0 : 1;
         }}
      .start(threads);
}

std::string cpusOf(const fs::path &thread) { return statusOf(thread, "Cpus_allowed"); }

TEST_CASE("OpenMP's variables neither bind the caller nor take threads away") {
  std::string setting = GENERATE(
      "OMP_PROC_BIND=true", "OMP_PROC_BIND=master", "OMP_PLACES=cores", "OMP_NUM_THREADS=1",
      "OMP_NUM_THREADS=auto", "OMP_DISPLAY_ENV=true", "OMP_THREAD_LIMIT=1", "OMP_THREAD_LIMIT=3",
      "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_WAIT_POLICY=active", "OMP_STACKSIZE=16K",
      "OMP_STACKSIZE=1000000G", "GOMP_CPU_AFFINITY=0", "KMP_AFFINITY=verbose,compact",
      "KMP_HANDLE_SIGNALS=true");
  CAPTURE(setting);
  checkHost([&] {
    putenv(setting.data());
    std::string cpus = cpusOf("/proc/thread-self");
    require(call(startMeeting()));
    EXPECT(cpusOf("/proc/thread-self") == cpus);
  });
}

TEST_CASE("a host may have an OpenMP runtime of its own, started before mlc's or after") {
  // A copy under another name, as Python's wheels bring.
  fs::path copy = makeFolder() / "libiomp5.so";
  fs::copy_file(LLVM_OPENMP, copy);
  std::string library = GENERATE_COPY(std::string(LLVM_OPENMP), copy.string(), "libgomp.so.1");
  bool isHostFirst = GENERATE(false, true);
  CAPTURE(library, isHostFirst);
  // The host calls the model from inside a region of its own.
  auto useOpenMp = [&] {
    void *handle = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
    EXPECT(handle);
    using Parallel = void(void (*)(void *), void *, unsigned, unsigned);
    std::atomic<int> succeeded = 0;
    reinterpret_cast<Parallel *>(dlsym(handle, "GOMP_parallel"))(
        [](void *count) {
          *static_cast<std::atomic<int> *>(count) += call(startMeeting()) == MLC_OK;
        },
        &succeeded, 2, 0);
    EXPECT(succeeded == 2);
  };
  checkHost([&] {
    if (isHostFirst)
      useOpenMp();
    require(call(startMeeting()));
    useOpenMp();
  });
}

TEST_CASE("a host whose own OpenMP runtime has bound it leaves mlc every CPU") {
  checkHost([] {
    std::string cpus = cpusOf("/proc/thread-self");
    setenv("OMP_PROC_BIND", "true", 1);
    EXPECT(dlopen("libgomp.so.1", RTLD_NOW));
    require(call(startCounting()));
    for (const fs::path &worker : findThreads("mlc-worker"))
      EXPECT(cpusOf(worker) == cpus);
  });
}

TEST_CASE("workers take none of the host's signals, nor its floating-point mode") {
  checkHost([] {
    std::fesetround(FE_UPWARD);
    flushSubnormals();
    std::feclearexcept(FE_ALL_EXCEPT);
    unsigned mode = getFloatControls(), flags = getFloatFlags();
    require(call(startMeeting([] {
      volatile float smallest = std::numeric_limits<float>::min(), one = 1;
      return smallest / 3 > 0 && one + smallest == 1;
    })));
    EXPECT(getFloatControls() == mode && getFloatFlags() == flags);

    // Were a worker to take it, it would end the process.
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
    kill(getpid(), SIGTERM);
    EXPECT(sigwaitinfo(&awaited, nullptr) == SIGTERM);
  });
}

TEST_CASE("sessions and calling threads come and go without adding workers") {
  checkHost([] {
    for (int turn = 0; turn < 5; ++turn)
      std::jthread([] { require(call(startMeeting())); });
    expectThreads("mlc-worker", threads - 1);
    EXPECT(dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD));
  });
}

TEST_CASE("a child gets workers of its own, even if it was forked during a call") {
  checkHost([] {
    Session session = startMeeting();
    require(call(session));
    std::jthread caller([](const std::stop_token &stop) {
      for (Session own = startCounting(); !stop.stop_requested();)
        require(call(own));
    });
    for (int turn = 0; turn < 10; ++turn)
      expectInChild([&] {
        require(call(session));
        expectInChild([&] { require(call(session)); });
      });
    require(call(session));
  });
}

TEST_CASE("a call makes do with the threads that the system allows") {
  int allowed = GENERATE(range(1, 10));
  CAPTURE(allowed);
  checkHost([&] {
    limitThreads(allowed);
    require(call(startCounting()));
    EXPECT(allowed == 1 || !findThreads("mlc-worker").empty());
  });
}

TEST_CASE("workers start even when OpenMP's library cannot be opened") {
  checkHost([] {
    setLimit(RLIMIT_NOFILE, 0);
    require(call(startMeeting()));
    EXPECT(!dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD));
  });
}

TEST_CASE("a call makes do with the stacks that there is room for") {
  auto [resource, field] =
      GENERATE(table<int, std::string>({{RLIMIT_AS, "VmSize"}, {RLIMIT_DATA, "VmData"}}));
  rlim_t megabytes = GENERATE(1, 5, 9, 13, 20, 28, 36, 50, 80, 150, 220);
  CAPTURE(field, megabytes);
  checkHost([&] {
    Session session = startCounting();
    setLimit(resource, (std::stoul(statusOf("/proc/self", field)) << 10) + (megabytes << 20));
    require(call(session));
  });
}

} // namespace
} // namespace mlc::test
