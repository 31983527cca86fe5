#include "tests/runtime/api.h"
#include "tests/runtime/mutate.h"

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

constexpr const char *fixture = "tests/runtime/data/version_1.model";

TEST_CASE("the runtime alone loads a compiled file") {
  MlcModel *model = nullptr;
  require(mlcModelLoad(fixture, nullptr, &model));
  Session session = createSession(Model(model).get());
  CHECK(evaluate(session, {{4}, {-0.375, -0.375, -0.375, -0.875}}) == Floats(4, 1));
}

TEST_CASE("a damaged compiled file is refused") {
  fs::path file = makeFolder() / "model.so";
  std::string good = readFile(fixture);
  auto refuses = [&](const std::string &bytes, const std::string &words) {
    writeFile(file, bytes);
    MlcModel *model = nullptr;
    checkFails(mlcModelLoad(file.c_str(), nullptr, &model), MLC_INVALID_MODEL, words);
  };
  refuses(good.substr(0, good.size() / 2), "truncated or stripped");
  refuses(std::string(good).replace(good.size() - 16, 1, "\2"), "has version 2");
  refuses(std::string(good).replace(100, 4, "oops"), "its checksum does not match");
  Mutator mutator;
  for (int round = 0; round < 2000; ++round)
    refuses(mutator.mutate(good), "model.so");
}

} // namespace
} // namespace mlc::test
