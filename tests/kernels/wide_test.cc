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
  requireClose(Model(text, {.targetCores = 64}).call(inputs), alone,
               {.absolute = 0, .relative = 0});
}

size_t countBesideNext(const std::string &text, const CompileOptions &options) {
  return llvm::StringRef(emit(text, "generate", options)).count("beside_next");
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

TEST_CASE("products of one input run side by side, but not one that reads another") {
  Program p({{'m', 2}, {'n', 256}, {'k', 96}, {'j', 256}, {'o', 256}}, GENERATE("", "m"));
  auto x = p.input("mk");
  auto first = p.contract("mn", "k", x, p.weight("kn"));
  auto second = p.contract("mj", "k", x, p.weight("kj"));
  auto third = p.contract("mo", "k", x, p.weight("ko"));
  auto fourth = p.contract("mo", "n", first, p.weight("no"));
  auto fifth = p.contract("mo", "j", second, p.weight("jo"));
  auto result = p.map("mo", {third, fourth, fifth},
                      "%t = arith.addf %a, %b : f32\n%r = arith.addf %t, %c : f32");
  CHECK(countBesideNext(p.finish(result), narrow) == 0);
  CHECK(countBesideNext(p.finish(result), wide) == 2);
  checkWide(p, result);
}

TEST_CASE("a wide machine's tiles and Winograd blocks give the plain result") {
  int64_t edge = GENERATE(7, 14, 27);
  Program p({{'h', edge + 2},
             {'w', edge + 2},
             {'y', edge},
             {'x', edge},
             {'i', 3},
             {'j', 3},
             {'c', 32},
             {'e', 80},
             {'f', 256}});
  auto filtered = p.contract("yxe", "ijc", {p.input("hwc"), "y+i, x+j, c"}, p.weight("eijc"));
  checkWide(p, p.contract("yxf", "e", filtered, p.weight("ef")));
}
