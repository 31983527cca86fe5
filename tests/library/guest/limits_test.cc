// A host under each of setrlimit's limits gets a model or an error, and can go on.
#include "tests/library/guest/lookup.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <unistd.h>

namespace mlc::test {
namespace {

// Leaves the process `bytes` more than it has, and returns the limit before.
rlim_t leaveMemory(int resource, rlim_t bytes) {
  std::string used = statusOf("/proc/self", resource == RLIMIT_AS ? "VmSize" : "VmData");
  return setLimit(resource, (std::stoul(used) << 10) + bytes);
}

TEST_CASE_METHOD(Lookup, "a load runs out of memory, or does not, under every limit") {
  int resource = GENERATE(RLIMIT_AS, RLIMIT_DATA);
  CAPTURE(resource);
  checkHost([&] {
    useCache();
    Model model;
    int refusals = 0;
    for (rlim_t bytes = 0; !model; bytes += bytes / 4 + (1 << 20)) {
      rlim_t usual = leaveMemory(resource, bytes);
      MlcStatus status = tryLoad(model);
      setLimit(resource, usual);
      EXPECT(status == MLC_OK || status == MLC_OUT_OF_MEMORY);
      refusals += status != MLC_OK;
    }
    EXPECT(refusals > 0 && answersRightly(model));
    expectThreads("mlc-compiler", 0);
  });
}

TEST_CASE_METHOD(Lookup, "memory may run out at any stage, even for small allocations") {
  std::string when = GENERATE("import", "prepare", "simplify", "kernels", "generate", "llvm",
                              "machine code", "cache");
  CAPTURE(when);
  checkHost([&] {
    // A thread that is abandoned while it makes one of LLVM's or libonnx's globals blocks it.
    load();
    useCache();
    rlim_t usual = RLIM_INFINITY;
    // By now the stage has been found to have memory to spare.
    onStage = [&](const std::string &stage) {
      if (stage == when)
        usual = setLimit(RLIMIT_DATA, 1);
    };
    Model model;
    MlcStatus status = tryLoad(model);
    setLimit(RLIMIT_DATA, usual);
    // The last stages may make do with what the heap has.
    EXPECT(status == MLC_OUT_OF_MEMORY || answersRightly(model));
    onStage = [](const std::string &) {};
    EXPECT(answersRightly(load()));
  });
}

TEST_CASE_METHOD(Lookup, "a weight that memory cannot hold is refused, and nothing stays behind") {
  writeFile(path = folder / "huge.mlir", R"(
    ml_program.global private mutable @state(dense<1.0> : tensor<1000000000xf32>) : tensor<1000000000xf32>
    func.func @main() -> tensor<1000000000xf32> {
      %state = ml_program.global_load @state : tensor<1000000000xf32>
      return %state : tensor<1000000000xf32>
    })");
  checkHost([&] {
    leaveMemory(RLIMIT_DATA, rlim_t{2} << 30);
    Model model;
    EXPECT(tryLoad(model) == MLC_OUT_OF_MEMORY);
    expectThreads("mlc-compiler", 0);
  });
}

TEST_CASE_METHOD(Lookup, "a limit on the size of files only stops those that pass it") {
  rlim_t bytes = GENERATE(0, 4096, 1 << 20);
  CAPTURE(bytes);
  checkHost([&] {
    useCache();
    setLimit(RLIMIT_FSIZE, bytes);
    EXPECT(answersRightly(load()));
    EXPECT(mlcCompileToFile(path.c_str(), nullptr, compiled.c_str()) == MLC_FILE_ERROR);
    EXPECT(std::string(mlcLastError()).ends_with("File too large"));
    EXPECT(!exists(compiled));
  });
}

TEST_CASE_METHOD(Lookup, "a load needs one descriptor, and linking fails cleanly without more") {
  checkHost([&] {
    useCache();
    closefrom(3);
    Model model;
    setLimit(RLIMIT_NOFILE, 3);
    EXPECT(tryLoad(model) != MLC_OK);
    MlcStatus status = MLC_FILE_ERROR;
    for (rlim_t descriptors = 4; status != MLC_OK; ++descriptors) {
      setLimit(RLIMIT_NOFILE, descriptors);
      EXPECT(answersRightly(load()));
      status = mlcCompileToFile(recurrent.c_str(), nullptr, compiled.c_str());
      EXPECT(status == MLC_OK || status == MLC_FILE_ERROR);
    }
  });
}

TEST_CASE_METHOD(Lookup, "a load makes do with the threads that the system allows") {
  int allowed = GENERATE(range(1, 5));
  CAPTURE(allowed);
  checkHost([&] {
    useCache();
    limitThreads(allowed);
    EXPECT(answersRightly(load()));
    MlcStatus status = mlcCompileToFile(path.c_str(), nullptr, compiled.c_str());
    EXPECT(status == MLC_OK || std::string(mlcLastError()).ends_with("no more threads"));
  });
}

} // namespace
} // namespace mlc::test
