// Plans for a machine with many cores.
#include "tests/kernels/agree.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace mlc;
using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

const CompileOptions narrow{.targetCpu = "emulate:znver5"},
    wide{.targetCpu = "emulate:znver5", .targetCores = 64};

void checkWide(const Program &p, const Program::Tensor &result) {
  std::string text = p.finish(result);
  Tensors inputs = seededInputsOf(p);
  Model model(text, {.targetCores = 64});
  REQUIRE(mlcSessionGuard(model.session()) == MLC_OK);
  REQUIRE(mlcSessionSetThreads(model.session(), 1) == MLC_OK);
  Tensors alone = model.call(inputs);
  requireClose(alone, Model(text, plain).call(inputs), {.relative = 0, .ofLargest = 3e-5});
  REQUIRE(mlcSessionSetThreads(model.session(), 64) == MLC_OK);
  requireClose(model.call(inputs), alone, {.absolute = 0, .relative = 0});
}

} // namespace

TEST_CASE("a wide machine splits a single row's product along its depth") {
  std::string weight = GENERATE("kn", "nk");
  Program p({{'n', 200}, {'k', 1536}});
  auto sums = p.contract("n", "k", p.input("k"), p.weight(weight));
  auto result = p.map("n", {sums, p.input("n")}, "%r = arith.addf %a, %b : f32");
  CHECK_THAT(kernelsOf(p.finish(result), narrow), !ContainsSubstring("stencil"));
  CHECK_THAT(kernelsOf(p.finish(result), wide), ContainsSubstring("stencil"));
  checkWide(p, result);
}

TEST_CASE("it fuses a block only where there are rows for all of its cores") {
  Program p(
      {{'h', 30}, {'w', 30}, {'y', 28}, {'x', 28}, {'i', 3}, {'j', 3}, {'c', 128}, {'e', 384}});
  auto expanded = p.contract("hwe", "c", p.input("hwc"), p.weight("ec"));
  auto result = p.contract("yxe", "ij", {expanded, "y+i, x+j, e"}, p.weight("eij"));
  CHECK_THAT(kernelsOf(p.finish(result), narrow), ContainsSubstring(", stencil"));
  CHECK_THAT(kernelsOf(p.finish(result), wide), !ContainsSubstring(", stencil"));
  checkWide(p, result);
}

TEST_CASE("and it does not have each core prepare rows for crossing") {
  Program p({{'m', 128}, {'n', 768}, {'k', 256}}, GENERATE("", "m"));
  auto result = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  CHECK(plansOf(p.finish(result), narrow).starts_with("crossed"));
  CHECK(plansOf(p.finish(result), wide).starts_with("direct"));
  checkWide(p, result);
}
