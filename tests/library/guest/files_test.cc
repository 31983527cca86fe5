// A model's files, changed behind its back.
#include "tests/library/guest/lookup.h"

#include <catch2/generators/catch_generators.hpp>

#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

void damage(const fs::path &file, const std::string &how) {
  if (how == "truncated")
    return fs::resize_file(file, 0);
  fs::file_time_type modified = fs::last_write_time(file);
  std::ofstream(file, std::ios::in | std::ios::binary) << std::string(fs::file_size(file), 'A');
  // The file system's clock may be coarser than the test is quick.
  fs::last_write_time(file, modified + std::chrono::seconds(1));
}

TEST_CASE_METHOD(Lookup, "a loaded model no longer needs its files") {
  std::string how = GENERATE("truncated", "overwritten");
  CAPTURE(how);
  checkHost([&] {
    useCache();
    Model fresh = load(), cached = load();
    EXPECT(readFile("/proc/self/maps").find(weights) == std::string::npos);
    damage(path, how);
    damage(weights, how);
    EXPECT(answersRightly(fresh) && answersRightly(cached));
  });
}

TEST_CASE_METHOD(Lookup, "nor does one from MLIR") {
  checkHost([&] {
    path = folder / "model.mlir";
    fs::copy_file(recurrent, path);
    fs::permissions(path, fs::perms::owner_all);
    Model model = load();
    Floats before = evaluate(createSession(model.get()), wave({4}));
    damage(path, "truncated");
    EXPECT(evaluate(createSession(model.get()), wave({4})) == before);
  });
}

TEST_CASE_METHOD(Lookup, "a file that changes during a compilation fails it, and nothing is kept") {
  std::string how = GENERATE("truncated", "overwritten");
  std::string when = GENERATE("prepare", "machine code");
  fs::path file = GENERATE(true, false) ? weights : path;
  bool toFile = GENERATE(false, true);
  CAPTURE(how, when, file, toFile);
  checkHost([&] {
    useCache();
    onStage = [&](const std::string &stage) {
      if (stage == when)
        damage(file, how);
    };
    Model model;
    EXPECT((toFile ? mlcCompileToFile(path.c_str(), options.get(), compiled.c_str())
                   : tryLoad(model)) == MLC_FILE_ERROR);
    EXPECT(mlcLastError() == "'" + file.string() + "' changed while it was being compiled");
    EXPECT(countFiles(folder) == 2);
  });
}

TEST_CASE_METHOD(Lookup, "one that is replaced by renaming does not") {
  checkHost([&] {
    onStage = [&](const std::string &stage) {
      if (stage == "prepare")
        writeFile(weights, "other");
    };
    EXPECT(answersRightly(load()));
  });
}

TEST_CASE_METHOD(Lookup, "a bus error of the host's own is still the host's during a load") {
  bool hasHandler = GENERATE(false, true);
  CHECK(runHost([&] {
          if (hasHandler)
            std::signal(SIGBUS, [](int) { _exit(9); });
          onStage = [&](const std::string &stage) {
            void *empty = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, memfd_create("empty", 0), 0);
            EXPECT(stage != "prepare" || *static_cast<volatile char *>(empty) == 0);
          };
          load();
        }) == (hasHandler ? "exit status 9" : "SIGBUS"));
}

TEST_CASE_METHOD(Lookup, "a host may close a compiled model's descriptor, and reuse its number") {
  checkHost([&] {
    require(mlcCompileToFile(path.c_str(), nullptr, compiled.c_str()));
    closefrom(3);
    Model model = test::load(compiled);
    closefrom(3);
    int own = open(path.c_str(), O_RDONLY);
    EXPECT(answersRightly(model));
    model.reset();
    EXPECT(close(own) == 0);
  });
}

} // namespace
} // namespace mlc::test
