// The cache of a model that is large enough to be known by its files' stamps.
#include "tests/library/models.h"

#include <catch2/generators/catch_generators.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

constexpr int64_t weightBytes = 64 << 20;

// Writes a byte in place, and hides that as well as a program can.
void poke(const fs::path &file, int64_t offset, char value) {
  fs::file_time_type modified = fs::last_write_time(file);
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(offset).put(value);
  fs::last_write_time(file, modified);
}

// Lets the file system's clock pass the times of the files.
void settle() { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

// A model that returns a byte from the middle of its weights, which starts as 0.
class LargeCacheTest {
public:
  LargeCacheTest() {
    setenv("XDG_CACHE_HOME", folder.c_str(), 1);
    require(mlcOptionsSetCache(options.get(), true));
    require(mlcOptionsSetProgress(
        options.get(), [](void *flag, const char *) { *static_cast<bool *>(flag) = true; },
        &compiled));
    writeFile(path, R"(<ir_version: 10, opset_import: ["" : 21]>
      main (int64 i) => (int8 y) <int8[67108864] w = ["location": "weights"]> { y = Gather(w, i) })");
    writeFile(weights, "");
    fs::resize_file(weights, weightBytes);
    settle();
    REQUIRE(answer() == "0 compiled");
    for (const fs::path &file : fs::directory_iterator(folder / "mlc"))
      (file.extension() == ".memo" ? memo : entry) = file;
    if (memo.empty())
      SKIP("the times of this file system do not stand for a file's bytes");
  }
  LargeCacheTest(const LargeCacheTest &) = delete;
  LargeCacheTest &operator=(const LargeCacheTest &) = delete;
  ~LargeCacheTest() { fs::remove_all(folder); }

protected:
  std::string answer() {
    compiled = false;
    Session session = createSession(load(path, options).get());
    int64_t index = weightBytes / 2;
    require(call(session, {&index, {kDLCPU, 0}, 0, {kDLInt, 64, 1}}));
    int value = *static_cast<const char *>(mlcSessionResult(session.get(), 0)->data);
    return std::to_string(value) + (compiled ? " compiled" : " cached");
  }

  // Whether a load from the cache reads the weights. It would bring their pages back.
  bool readsWeights() {
    int descriptor = open(weights.c_str(), O_RDONLY);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    CHECK(answer().ends_with("cached"));
    void *page = mmap(nullptr, 1, PROT_READ, MAP_SHARED, descriptor, weightBytes / 2);
    unsigned char isResident = 0;
    REQUIRE(mincore(page, 1, &isResident) == 0);
    munmap(page, 1);
    close(descriptor);
    return isResident & 1;
  }

  fs::path folder = makeFolder(), path = folder / "model.onnxtxt", weights = folder / "weights";
  fs::path entry, memo;
  Options options = createOptions();
  bool compiled = false;
};

TEST_CASE_METHOD(LargeCacheTest, "a large model's first warm start already knows every file") {
  std::string known = readFile(memo);
  fs::file_time_type written = fs::last_write_time(entry);
  fs::last_write_time(memo, written - std::chrono::hours(1));
  CHECK(!readsWeights());
  CHECK(readFile(memo) == known);
  CHECK(fs::last_write_time(entry) == written);
  CHECK(fs::last_write_time(memo) >= written);
}

TEST_CASE_METHOD(LargeCacheTest, "what only changes a stamp costs one reading") {
  std::string what = GENERATE("touched", "copied", "memo damaged", "memo removed", "memo a pipe");
  CAPTURE(what);
  if (what == "touched")
    fs::last_write_time(weights, fs::file_time_type::clock::now());
  else if (what == "copied")
    writeFile(weights, readFile(weights));
  else if (what == "memo damaged")
    poke(memo, 40, static_cast<char>(~readFile(memo)[40]));
  else
    fs::remove(memo);
  if (what == "memo a pipe")
    REQUIRE(mkfifo(memo.c_str(), 0600) == 0);
  settle();
  CHECK(readsWeights());
  CHECK(!readsWeights());
}

TEST_CASE_METHOD(LargeCacheTest, "an edit in place is noticed, though it restores the time") {
  for (char value = 1; value <= 3; ++value) {
    poke(weights, weightBytes / 2, value);
    CHECK(answer() == std::to_string(value) + " compiled");
    CHECK(answer() == std::to_string(value) + " cached");
  }
}

TEST_CASE_METHOD(LargeCacheTest, "so is each store through a mapping that stays open") {
  int descriptor = open(weights.c_str(), O_RDWR);
  auto *byte = static_cast<char *>(
      mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, weightBytes / 2));
  for (char value = 1; value <= 2; ++value) {
    *byte = value;
    settle();
    CHECK(answer() == std::to_string(value) + " compiled");
  }
  munmap(byte, 1);
  close(descriptor);
}

TEST_CASE_METHOD(LargeCacheTest, "a large entry that is damaged in place is not run") {
  // Among the weights, and in the code.
  for (int64_t offset : {weightBytes / 2, int64_t{100}}) {
    poke(entry, offset, 77);
    settle();
    CHECK(answer() == "0 compiled");
    CHECK(answer() == "0 cached");
  }
}

TEST_CASE_METHOD(LargeCacheTest, "a memo does not vouch for an older entry that is put back") {
  fs::rename(entry, folder / "older");
  poke(weights, weightBytes / 2, 1);
  settle();
  CHECK(answer() == "1 compiled");
  fs::rename(folder / "older", entry);
  CHECK(answer() == "1 compiled");
}

} // namespace
} // namespace mlc::test
