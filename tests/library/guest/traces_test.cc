// What belongs to the process or to the calling thread stays as it was, and makes no difference.
#include "tests/library/guest/lookup.h"
#include "tests/runtime/float_mode.h"

#include <cfenv>
#include <clocale>
#include <csignal>
#include <dlfcn.h>
#include <thread>
#include <unistd.h>

namespace mlc::test {
namespace {

std::string describeHost() {
  std::ostringstream out;
  for (int number = 1; number < 32; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    out << reinterpret_cast<void *>(action.sa_handler) << ' ';
  }
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  out << "\nstack " << stack.ss_sp << "\nnew-handler "
      << reinterpret_cast<void *>(std::get_new_handler()) << "\nlocale " << uselocale(nullptr)
      << std::setlocale(LC_ALL, nullptr) << "\nmode " << getFloatControls() << "\ndescriptors "
      << countFiles("/proc/self/fd") << "\nthreads "
      << countFiles("/proc/self/task") - std::ssize(findThreads("mlc-worker"));
  for (const char *field : {"Name", "Umask", "SigBlk", "SigPnd", "Cpus_allowed"})
    out << '\n' << field << ' ' << statusOf("/proc/thread-self", field);
  for (char **variable = environ; *variable; ++variable)
    out << '\n' << *variable;
  return out.str();
}

// A thread that has been joined may be listed for a moment longer.
void expectHostIs(const std::string &expected) {
  for (int look = 0; describeHost() != expected; ++look) {
    if (look == 1000)
      throw std::runtime_error("the host was\n" + expected + "\nand is\n" + describeHost());
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST_CASE_METHOD(Lookup, "compiling, linking, caching and calling leave no trace") {
  checkHost([&] {
    std::signal(SIGBUS, [](int) { _exit(9); });
    std::set_new_handler([] { _exit(9); });
    setenv("OMP_PROC_BIND", "true", 1);
    useCache();
    std::string before = describeHost();
    Model model = load();
    EXPECT(answersRightly(model));
    expectHostIs(before);
    require(mlcCompileToFile(path.c_str(), nullptr, compiled.c_str()));
    EXPECT(answersRightly(load()) && answersRightly(test::load(compiled)));
    model.reset();
    expectHostIs(before);
  });
}

TEST_CASE_METHOD(Lookup, "a pinned caller stays pinned, and does not pin the workers") {
  checkHost([&] {
    Model model = test::load(path);
    bool holds = false;
    std::jthread([&] {
      cpu_set_t one{};
      CPU_SET(sched_getcpu(), &one);
      sched_setaffinity(0, sizeof one, &one);
      std::string pinned = statusOf("/proc/thread-self", "Cpus_allowed");
      holds = answersRightly(model) && statusOf("/proc/thread-self", "Cpus_allowed") == pinned;
    }).join();
    EXPECT(holds);
    // A worker narrows its own mask for a moment when it moves.
    for (const std::filesystem::path &worker : findThreads("mlc-worker"))
      while (statusOf(worker, "Cpus_allowed") != statusOf("/proc/self", "Cpus_allowed"))
        std::this_thread::yield();
  });
}

TEST_CASE_METHOD(Lookup, "the caller's floating-point mode does not reach a compilation") {
  // Transforming a filter for Winograd's algorithm rounds, and so does folding its scale.
  writeFile(path, R"(<ir_version: 10, opset_import: ["" : 21]>
    main (float[1,64,16,16] x) => (float[1,64,14,14] y)
    <float[64,64,3,3] filter = ["location": "weights", "offset": "100000", "length": "147456"],
     float seven = {7.1}> {
      scaled = Div(filter, seven)
      y = Conv(x, scaled)
    })");
  checkHost([&] {
    Model usual = load();
    std::fesetround(FE_UPWARD);
    flushSubnormals();
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_INEXACT);
    Model unusual = load();
    EXPECT(std::fegetround() == FE_UPWARD);
    std::fesetenv(FE_DFL_ENV);
    Tensor input = wave({1, 64, 16, 16});
    EXPECT(evaluate(createSession(usual.get()), input) ==
           evaluate(createSession(unusual.get()), input));
  });
}

TEST_CASE_METHOD(Lookup, "a thread with a small stack can load") {
  checkHost([&] {
    useCache();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_setattr_default_np(&small);
    bool holds = false;
    std::jthread([&] { holds = answersRightly(load()) && answersRightly(load()); }).join();
    EXPECT(holds);
  });
}

TEST_CASE_METHOD(Lookup, "a model may be freed as the host exits") {
  checkHost([&] {
    static Model model;
    model = load();
    EXPECT(answersRightly(model));
  });
}

TEST_CASE_METHOD(Lookup, "the library's code outlives dlclose, as its workers do") {
  checkHost([&] {
    require(mlcCompileToFile(path.c_str(), nullptr, compiled.c_str()));
    const char *name = "runtime/libmlc_runtime.so";
    void *library = dlopen(name, RTLD_NOW);
    EXPECT(library);
    // Its checksum is the work of several threads.
    MlcModel *model = nullptr;
    EXPECT(reinterpret_cast<decltype(&mlcModelLoad)>(dlsym(library, "mlcModelLoad"))(
               compiled.c_str(), nullptr, &model) == MLC_OK);
    dlclose(library);
    EXPECT(dlopen(name, RTLD_NOW | RTLD_NOLOAD));
    expectInChild([] {});
  });
}

} // namespace
} // namespace mlc::test
