#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;

namespace mlc::test {
namespace {

constexpr llvm::StringRef sum = R"(
  func.func @main(%a: tensor<?x?xf32> {mlc.dim_names = ["batch", "length"]},
                  %b: tensor<?x?xf32> {mlc.dim_names = ["batch", "length"]}) -> tensor<?x?xf32> {
    %r = arith.addf %a, %b : tensor<?x?xf32>
    return %r : tensor<?x?xf32>
  })";

std::vector<int64_t> shapeOf(const MlcTensorInfo *info) {
  return {info->shape, info->shape + info->rank};
}

TEST_CASE("a pinned size reaches every dimension of its name, and the result") {
  Model model(sum, {.shapes = {{"arg0", {2, -1}}}});
  CHECK(shapeOf(mlcModelInput(model.get(), 0, 1)) == std::vector<int64_t>{2, -1});
  CHECK(shapeOf(mlcModelResult(model.get(), 0, 0)) == std::vector<int64_t>{2, -1});
  requireClose(model.call(tensors({"2x1xf32=1,2", "2x1xf32=10"})), tensors({"2x1xf32=11,12"}));
}

TEST_CASE("a shape that cannot be pinned is refused") {
  CHECK_THAT(compileErrorOf(sum, {.shapes = {{"other", {1}}}}), ContainsSubstring("no such input"));
  CHECK_THAT(compileErrorOf(sum, {.shapes = {{"arg0", {1}}}}), ContainsSubstring("rank 1"));
  CHECK_THAT(compileErrorOf(sum, {.shapes = {{"arg0", {1, 2}}, {"arg1", {3, 2}}}}),
             ContainsSubstring("'batch' is already 1"));
}

TEST_CASE("a result is sliced from its end") {
  bool optimize = GENERATE(false, true);
  Model model(sum, {.optimize = optimize, .slices = {{"result0", 1, -1, 1}}});
  requireClose(model.call(tensors({"2x2xf32=1,2,3,4", "2x2xf32=10"})), tensors({"2x1xf32=12,14"}));
  CHECK_THAT(model.failureOf(tensors({"2x0xf32=", "2x0xf32="})),
             ContainsSubstring("needs size 1, but has 0"));
}

TEST_CASE("an unknown CPU is refused") {
  CHECK_THAT(compileErrorOf(sum, {.targetCpu = "z80"}), ContainsSubstring("'z80'"));
}

TEST_CASE("f16 and bf16 run on a CPU without instructions for them") {
  std::string type = GENERATE("f16", "bf16");
  bool optimize = GENERATE(false, true);
  Model model("!t = tensor<3x" + type + R"(>
    func.func @main(%x: !t, %wide: tensor<3xf64>) -> !t {
      %y = arith.truncf %wide : tensor<3xf64> to !t
      %product = arith.mulf %x, %y : !t
      %root = math.sqrt %product : !t
      %sign = math.erf %product : !t
      %r = arith.addf %root, %sign : !t
      return %r : !t
    })",
              {.optimize = optimize, .targetCpu = "x86-64"});
  requireClose(model.call(tensors({"3x" + type + "=0,2,4.5", "3xf64=1,8,2"})),
               tensors({"3x" + type + "=0,5,4"}));
}

TEST_CASE("temporaries share the arena by liveness, and a warm call allocates nothing") {
  constexpr int layers = 12;
  bool planArena = GENERATE(false, true);
  std::string text = "!t = tensor<64x64xf32>\nfunc.func @main(%x0: !t, %w: !t) -> !t {\n";
  for (int layer = 0; layer < layers; ++layer)
    text += llvm::formatv("%x{0} = linalg.matmul ins(%x{1}, %w : !t, !t) outs(%x{1} : !t) -> !t\n",
                          layer + 1, layer);
  text += "return %x" + std::to_string(layers) + " : !t }";
  Model model(text, {.optimize = false, .planArena = planArena});
  Tensors inputs = {seeded(io::f32Type, {64, 64}, 1), tensor("64x64xf32=0")};
  requireClose(model.call(inputs), {inputs.front()});
  CHECK(model.stat(MLC_STAT_ARENA_BYTES) <= 2 * inputs.front().byteSize());
  int64_t allocations = model.stat(MLC_STAT_ALLOCATIONS);
  model.call(inputs);
  CHECK(model.stat(MLC_STAT_ALLOCATIONS) == allocations);
}

} // namespace
} // namespace mlc::test
