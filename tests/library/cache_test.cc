#include "tests/library/models.h"

#include <future>
#include <sys/stat.h>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

// A model that adds a number to its input, and a cache of its own.
class CacheTest {
public:
  CacheTest() {
    setenv("XDG_CACHE_HOME", folder.c_str(), 1);
    require(mlcOptionsSetCache(options.get(), true));
    require(mlcOptionsSetProgress(
        options.get(), [](void *flag, const char *) { *static_cast<bool *>(flag) = true; },
        &compiled));
    writeModel("1.0");
  }

protected:
  void writeModel(const std::string &addend) const {
    writeFile(path, "func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {\n"
                    "  %c = arith.constant dense<" +
                        addend +
                        "> : tensor<1xf32>\n"
                        "  %y = arith.addf %x, %c : tensor<1xf32>\n"
                        "  return %y : tensor<1xf32>\n}\n");
  }

  // The model's answer for 10, and how it came.
  std::string answer() {
    compiled = false;
    float sum = evaluate(createSession(load(path, options).get()), {{1}, {10}})[0];
    return std::to_string(static_cast<int>(sum)) + (compiled ? " compiled" : " cached");
  }

  fs::path folder = makeFolder(), cache = folder / "mlc", path = folder / "model.mlir";
  Options options = createOptions();
  bool compiled = false;
};

TEST_CASE_METHOD(CacheTest, "the cache follows a model's bytes and its options") {
  CHECK(answer() == "11 compiled");
  CHECK(answer() == "11 cached");
  fs::file_time_type modified = fs::last_write_time(path);
  writeModel("2.0");
  fs::last_write_time(path, modified);
  CHECK(answer() == "12 compiled");
  CHECK(countFiles(cache) == 1);

  require(mlcOptionsSetOptimize(options.get(), false));
  CHECK(answer() == "12 compiled");
  CHECK(answer() == "12 cached");
  require(mlcOptionsSetCache(options.get(), false));
  CHECK(answer() == "12 compiled");
  CHECK(countFiles(cache) == 2);
}

TEST_CASE_METHOD(CacheTest, "a damaged or unusable cache only costs a compilation") {
  answer();
  fs::path entry = fs::directory_iterator(cache)->path();
  std::string bytes = readFile(entry);
  bytes[bytes.size() / 2] ^= 1;
  for (const std::string &damaged : {bytes, bytes.substr(0, 1000), std::string()}) {
    writeFile(entry, damaged);
    CHECK(answer() == "11 compiled");
    CHECK(answer() == "11 cached");
  }
  fs::remove(entry);
  REQUIRE(mkfifo(entry.c_str(), 0600) == 0);
  CHECK(answer() == "11 compiled");
  CHECK(answer() == "11 cached");
  fs::remove_all(cache);
  writeFile(cache, "not a folder");
  CHECK(answer() == "11 compiled");
}

TEST_CASE_METHOD(CacheTest, "threads fill the cache at once") {
  std::vector<std::future<Floats>> users(4);
  for (std::future<Floats> &user : users)
    user = std::async(std::launch::async, [&] {
      return evaluate(createSession(load(path, nullptr).get()), {{1}, {10}});
    });
  for (std::future<Floats> &user : users)
    CHECK(user.get() == Floats{11});
  CHECK(answer() == "11 cached");
  CHECK(countFiles(cache) == 1);
}

TEST_CASE_METHOD(CacheTest, "the cache drops what was used longest ago, and abandoned files") {
  // These take no room on the disk.
  auto plant = [&](const std::string &name, uint64_t gibibytes, int hoursAgo) {
    writeFile(cache / name, "");
    fs::resize_file(cache / name, gibibytes << 30);
    fs::last_write_time(cache / name,
                        fs::file_time_type::clock::now() - std::chrono::hours(hoursAgo));
  };
  auto entry = [](char digit) { return std::string(32, digit) + ".so"; };
  for (char digit : {'1', '2', '3', '4', '5'})
    plant(entry(digit), 2, digit - '0');
  // An entry with a memo was last used when that was touched.
  plant(std::string(32, '5') + ".memo", 0, 0);
  plant(".mlc-abandoned.tmp", 0, 1);
  plant(".mlc-unfinished.tmp", 0, 0);
  plant("foreign.so", 9, 3);
  answer();
  CHECK(fs::exists(cache / entry('5')));
  CHECK(!fs::exists(cache / entry('4')));
  CHECK(!fs::exists(cache / ".mlc-abandoned.tmp"));
  CHECK(fs::exists(cache / ".mlc-unfinished.tmp"));
  CHECK(fs::exists(cache / "foreign.so"));
}

TEST_CASE_METHOD(CacheTest, "a model in memory is cached by its bytes, and may be compiled") {
  auto answerFromMemory = [&](const fs::path &file) {
    compiled = false;
    std::string bytes = readFile(file);
    MlcModel *model = nullptr;
    require(mlcModelLoadFromMemory(bytes.data(), bytes.size(), "nowhere", options.get(), &model));
    bytes.assign(bytes.size(), 'x');
    float sum = evaluate(createSession(Model(model).get()), {{1}, {10}})[0];
    return std::to_string(static_cast<int>(sum)) + (compiled ? " compiled" : " cached");
  };
  CHECK(answerFromMemory(path) == "11 compiled");
  CHECK(answerFromMemory(path) == "11 cached");
  writeModel("2.0");
  CHECK(answerFromMemory(path) == "12 compiled");
  require(mlcCompileToFile(path.c_str(), nullptr, (folder / "model.so").c_str()));
  CHECK(answerFromMemory(folder / "model.so") == "12 cached");

  MlcModel *model = nullptr;
  CHECK(mlcModelLoadFromMemory("func", 3, "cut.mlir", nullptr, &model) == MLC_INVALID_MODEL);
  CHECK_THAT(mlcLastError(), ContainsSubstring("cut.mlir:1:"));
}

TEST_CASE_METHOD(CacheTest, "compiled code that is named as ONNX is not run") {
  fs::path disguised = folder / "model.ONNX";
  require(mlcCompileToFile(path.c_str(), nullptr, (folder / "model.so").c_str()));
  fs::rename(folder / "model.so", disguised);
  std::string bytes = readFile(disguised);
  MlcModel *model = nullptr;
  CHECK(mlcModelLoad(disguised.c_str(), nullptr, &model) == MLC_INVALID_MODEL);
  CHECK(mlcModelLoadFromMemory(bytes.data(), bytes.size(), "model.onnx", nullptr, &model) ==
        MLC_INVALID_MODEL);
}

} // namespace
} // namespace mlc::test
