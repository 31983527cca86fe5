// The simplified program must compute what the plain one does.
#include "tests/simplify/random_graph.h"
#include "tests/support/model.h"

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_macros.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace mlc::test {
namespace {

void requireRandomGraphs(uint64_t first, uint64_t count) {
  for (uint64_t seed = first; seed < first + count; ++seed) {
    DYNAMIC_SECTION("seed " << seed) {
      std::string text = writeRandomGraph(seed);
      INFO(text);
      requireSameAsPlain(text, {}, {1, 3}, {1e-3, 1e-3});
    }
  }
}

TEST_CASE("each program whose form is checked keeps its results") {
  int programs = 0;
  for (const auto &file : std::filesystem::directory_iterator("tests/simplify")) {
    if (file.path().extension() != ".mlir")
      continue;
    ++programs;
    DYNAMIC_SECTION(file.path().filename()) {
      std::stringstream text;
      text << std::ifstream(file.path()).rdbuf();
      Model oracle(text.str(), plain), tuned(text.str());
      for (int32_t function = 0; function < mlcModelFunctionCount(oracle.get()); ++function) {
        for (int64_t size : {1, 5}) {
          Tensors inputs = oracle.seededInputs(size, size, function);
          requireClose(tuned.call(inputs, function), oracle.call(inputs, function));
        }
      }
    }
  }
  REQUIRE(programs > 0);
}

TEST_CASE("random graphs keep their results") { requireRandomGraphs(0, 60); }

TEST_CASE("further random graphs, from --rng-seed on", "[.search]") {
  requireRandomGraphs(Catch::getSeed(), 200);
}

} // namespace
} // namespace mlc::test
