// Every dot instruction's kernels, on any host.
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

Program::Tensor multiplyIntegers(Program &p, const Program::Tensor &left, const std::string &widen,
                                 const Program::Tensor &weight) {
  return p.reduce("mn", "k", {left, weight},
                  "%x = arith." + widen + " %a : " + left.element + R"( to i32
    %y = arith.extsi %b : i8 to i32
    %p = arith.muli %x, %y : i32
    %r = arith.addi %s, %p : i32)",
                  "0", "i32");
}

// Bytes that are in turn `first` and `second` along k. Equal columns would become a broadcast, so
// every other one starts with the second.
Program::Tensor alternating(Program &p, int64_t first, int64_t second) {
  return p.map("nk", {p.weight("nk", "i8")},
               R"(%n = linalg.index 0 : index
    %k = linalg.index 1 : index
    %place = arith.addi %n, %k : index
    %isOdd = arith.index_cast %place : index to i1
    %first = arith.constant )" +
                   std::to_string(first) + R"( : i8
    %second = arith.constant )" +
                   std::to_string(second) + R"( : i8
    %r = arith.select %isOdd, %second, %first : i8)",
               "i8");
}

Program::Tensor multiplyBf16(Program &p) {
  auto narrow = p.map("mk", {p.input("mk")}, "%r = arith.truncf %a : f32 to bf16", "bf16");
  return p.reduce("mn", "k", {narrow, p.weight("nk", "bf16")}, R"(
    %x = arith.extf %a : bf16 to f32
    %y = arith.extf %b : bf16 to f32
    %p = arith.mulf %x, %y : f32
    %r = arith.addf %s, %p : f32)");
}

} // namespace

TEST_CASE("products of narrow integers") {
  auto [left, widen, m, k] =
      GENERATE(table<std::string, std::string, int64_t, int64_t>({{"i8", "extui", 13, 64},
                                                                  {"i8", "extui", 1, 6},
                                                                  {"i8", "extsi", 7, 36},
                                                                  {"i8", "extsi", 7, 7},
                                                                  {"i16", "extsi", 13, 36}}));
  CAPTURE(left, widen, m, k);
  Program p({{'m', m}, {'n', 37}, {'k', k}});
  checkAgreement(p, multiplyIntegers(p, p.input("mk", left), widen, p.weight("nk", "i8")),
                 cpusWithDots());
}

TEST_CASE("each CPU multiplies bytes with the fastest instruction that is exact") {
  auto [cpu, second, dot] =
      GENERATE(table<std::string, int64_t, std::string>({{"znver4", 126, "vpdpbusd"},
                                                         {"alderlake", 126, "vpdpbusd"},
                                                         {"x86-64-v4", 1, "pmaddubsw"},
                                                         {"x86-64-v3", 1, "pmaddubsw"},
                                                         {"x86-64-v3", 2, "widened, with pmaddwd"},
                                                         {"x86-64", 0, "widened, with pmaddwd"}}));
  int64_t sign = GENERATE(1, -1), rows = sign > 0 ? 11 : 1;
  CAPTURE(cpu, second, sign);
  Program p({{'m', rows}, {'n', 35}, {'k', 8}});
  std::string text = p.finish(
      multiplyIntegers(p, p.input("mk", "i8"), "extui", alternating(p, 127 * sign, second * sign)));
  CHECK_THAT(plansOf(text, {.targetCpu = cpu}), ContainsSubstring(dot));
  for (const std::string &runner : {"emulate:" + cpu, std::string()}) {
    Tensor result =
        Model(text, {.targetCpu = runner}).call(tensors({std::to_string(rows) + "x8xi8=-1"}))[0];
    CHECK(result.number(rows * 35 - 1) == static_cast<double>(sign * 255 * 4 * (127 + second)));
  }
}

TEST_CASE("a product of bf16") {
  int64_t k = GENERATE(7, 32);
  Program p({{'m', 7}, {'n', 37}, {'k', k}});
  auto product = multiplyBf16(p);
  checkAgreement(p, product, {"emulate:znver4", "emulate:x86-64-v3", ""});
  CHECK((plansOf(p.finish(product), {.targetCpu = "znver4"}).find("vdpbf16ps") !=
         std::string::npos) == (k % 2 == 0));
}

TEST_CASE("the portable bf16 instruction has the real one's bits, and strict math has neither") {
  Program p({{'m', 7}, {'n', 37}, {'k', 32}});
  std::string text = p.finish(multiplyBf16(p));
  CHECK_THAT(plansOf(text, {.targetCpu = "znver4", .strictMath = true}),
             !ContainsSubstring("vdpbf16ps"));
  if (!__builtin_cpu_supports("avx512bf16"))
    SKIP("this host lacks the instruction");
  // The last rows, and their sums, are subnormal.
  Tensor input = seeded(mlc::io::f32Type, {7, 32}, 1);
  for (int64_t i = 0; i < input.elementCount(); ++i)
    input.setNumber(i, i < 64 ? input.number(i)
                              : std::ldexp(input.number(i), static_cast<int>(-120 - i / 32)));
  CHECK((Model(text, {.targetCpu = "cooperlake"}).call({input})[0].bytes() ==
         Model(text, {.targetCpu = "emulate:znver4"}).call({input})[0].bytes()));
}
