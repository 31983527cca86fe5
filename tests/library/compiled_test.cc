#include "tests/library/models.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

// recurrent.mlir, compiled with -O0 for x86-64 by the first mlc that wrote version 1.
const std::string fixture = "tests/runtime/data/version_1.model";

TEST_CASE("a compiled file gives the same bits as the JIT") {
  auto [path, shape] = GENERATE(table<std::string, std::vector<int64_t>>(
      {{convolutional, {3, 1, 8, 8}}, {attention, {37, 16}}, {recurrent, {4}}}));
  fs::path file = makeFolder() / "model.so";
  require(mlcCompileToFile(path.c_str(), nullptr, file.c_str()));
  Session jit = createSession(load(path).get()), compiled = createSession(load(file).get());
  for (int step = 0; step < 3; ++step)
    CHECK(evaluate(compiled, wave(shape, step)) == evaluate(jit, wave(shape, step)));
}

TEST_CASE("version 1 of the compiled file still runs") {
  Session session = createSession(load(fixture).get());
  Floats expected{std::exp(-1.375F), std::exp(-2.375F), std::exp(-3.375F), std::exp(-4.875F)};
  CHECK_THAT(evaluate(session, {{4}, {1, 2, 3, 4}}), Catch::Matchers::Approx(expected));

  // Neither the options nor the form of a model change whose state a file holds.
  fs::path state = makeFolder() / "state";
  require(mlcSessionSaveState(session.get(), state.c_str()));
  Session jit = createSession(load(recurrent).get());
  require(mlcSessionLoadState(jit.get(), state.c_str()));
  CHECK(stateOf(jit) == stateOf(session));
}

TEST_CASE("a file that is replaced does not disturb, or pass for, the model loaded from it") {
  fs::path file = makeFolder() / "model.so";
  writeFile(file, readFile(fixture));
  Model old = load(file);
  load(file).reset();
  require(mlcCompileToFile(attention.c_str(), nullptr, file.c_str()));
  CHECK(mlcModelStateCount(load(file).get()) == 0);
  CHECK(evaluate(createSession(old.get()), wave({4})).size() == 4);
}

TEST_CASE("a compiled file refuses options that steer compilation") {
  Options options = createOptions();
  require(mlcOptionsSetPrecision(options.get(), MLC_PRECISION_INT8));
  CHECK_THROWS_WITH(load(fixture, options), ContainsSubstring("already compiled"));
}

} // namespace
} // namespace mlc::test
