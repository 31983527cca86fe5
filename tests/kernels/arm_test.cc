// What is particular to AArch64. Under qemu, checkAgreement also runs every other case there.
#include "tests/arm/emulator.h"
#include "tests/kernels/agree.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace mlc;
using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

Program::Tensor multiplyBytes(Program &p) {
  return p.reduce("mn", "k", {p.input("mk", "i8"), p.weight("kn", "i8")},
                  R"(%x = arith.extui %a : i8 to i32
    %y = arith.extsi %b : i8 to i32
    %t = arith.muli %x, %y : i32
    %r = arith.addi %s, %t : i32)",
                  "3", "i32");
}

Program::Tensor multiplyBf16(Program &p) {
  return p.reduce("mn", "k", {p.input("mk", "bf16"), p.weight("kn", "bf16")},
                  R"(%x = arith.extf %a : bf16 to f32
    %y = arith.extf %b : bf16 to f32
    %t = arith.mulf %x, %y : f32
    %r = arith.addf %s, %t : f32)",
                  "0.5");
}

} // namespace

TEST_CASE("each Arm core multiplies with the best instruction that it has", "[arm]") {
  auto [multiply, depth, cpu, instruction] =
      GENERATE(table<Program::Tensor (*)(Program &), int64_t, std::string, std::string>({
          {multiplyBytes, 96, "neoverse-v1", "with usmmla"},
          {multiplyBytes, 72, "neoverse-v1", "with usmmla"},
          {multiplyBytes, 36, "neoverse-v1", "with usdot"},
          {multiplyBytes, 96, "neoverse-n1", "signed, with sdot"},
          {multiplyBytes, 96, "cortex-a72", "direct, tile"},
          {multiplyBf16, 96, "neoverse-v1", "with bfmmla"},
          {multiplyBf16, 4000, "neoverse-v1", "with bfmmla"},
          {multiplyBf16, 34, "neoverse-v1", "with bfdot"},
          {multiplyBf16, 96, "neoverse-n1", "direct, tile"},
      }));
  auto [rows, open] = GENERATE(table<int64_t, std::string>({{1, "m"}, {11, "m"}, {15, ""}}));
  CAPTURE(depth, cpu, rows, open);
  Program p({{'m', rows}, {'n', 38}, {'k', depth}}, open);
  Program::Tensor result = multiply(p);
  std::string text = p.finish(result);
  CHECK_THAT(plansOf(text, {.targetCpu = cpu}), ContainsSubstring(instruction));
  Model emulated(text, {.targetCpu = "emulate:" + cpu});
  Tensors inputs = seededInputsOf(p), expected = emulated.call(inputs);
  requireClose(expected, Model(text, plain).call(inputs), {.relative = 0, .ofLargest = 1e-5});
  if (hasArmRunner())
    requireClose(llvm::cantFail(callOnArm(text, inputs, cpu)), expected,
                 {.absolute = 0, .relative = 0});
}

TEST_CASE("an Arm core refuses code that needs more than it has", "[arm]") {
  if (!hasArmRunner())
    SKIP("this takes qemu");
  Program p({{'m', 4}, {'n', 16}, {'k', 32}});
  std::string text = p.finish(multiplyBytes(p));
  CHECK_THAT(toString(callOnArm(text, seededInputsOf(p), "neoverse-v1", "neoverse-n1").takeError()),
             ContainsSubstring("this CPU lacks: i8mm, bf16"));
  CHECK_THAT(toString(callOnArm(text, seededInputsOf(p), "x86-64", "max").takeError()),
             ContainsSubstring("compiled for x86-64, and this CPU is AArch64"));
}

TEST_CASE("loads by lane stay inside an input whose rows' windows overlap", "[arm]") {
  Program p({{'t', 11}, {'x', 4}, {'k', 8}, {'n', 16}});
  checkAgreement(p, p.contract("xn", "k", {p.input("t"), "x + k"}, p.weight("kn")));
}
