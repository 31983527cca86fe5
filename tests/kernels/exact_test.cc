// Elementwise arithmetic gives IEEE's result to the last bit, which a later step could magnify.
#include "tests/kernels/program.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace mlc;
using namespace mlc::test;

namespace {

constexpr io::Tolerance exactly{0, 0, 0};

void requireExactly(const std::string &text, const std::vector<std::string> &inputs,
                    const std::string &expected) {
  for (const CompileOptions &options : {CompileOptions(), plain})
    requireClose(Model(text, options).call(tensors(inputs)), {tensor(expected)}, exactly);
}

} // namespace

// 41 * (1 / 41) is just below 1.
TEST_CASE("a quotient is exact, whatever its divisor and its readers") {
  std::string divisor = GENERATE(
      "%d = arith.constant 41.0 : f32", "%q = arith.mulf %b, %b : f32\n%d = math.sqrt %q : f32",
      "%i = arith.fptosi %b : f32 to i32\n%d = arith.sitofp %i : i32 to f32");
  CAPTURE(divisor);
  Program p({{'m', 3}, {'n', 32}});
  auto x = p.input("mn");
  auto quotient = p.map("mn", {x, p.map("m", {p.input("m")}, "%r = math.absf %a : f32")},
                        divisor + "\n%r = arith.divf %a, %d : f32");
  std::vector<std::string> inputs = {"3x32xf32=41", "3xf32=41"};
  requireExactly(p.finish(quotient), inputs, "3x32xf32=1");
  auto total = p.reduce("m", "n", {quotient}, "%r = arith.addf %s, %a : f32");
  requireExactly(p.finish(p.map("m", {total}, "%r = math.floor %a : f32")), inputs, "3xf32=32");
}

TEST_CASE("a softmax of equal numbers is their count's reciprocal") {
  Program p({{'m', 3}, {'n', 41}});
  std::string text = p.finish(p.softmax(p.input("mn")));
  CHECK(emit(text, "simplify").find("arith.mulf") != std::string::npos);
  requireExactly(text, {"3x41xf32=5"}, "3x41xf32=0.024390243");
}

TEST_CASE("a product is rounded before an elementwise sum takes it") {
  Program p({{'n', 32}});
  auto x = p.input("n");
  auto negated = p.map("n", {x}, "%q = arith.mulf %a, %a : f32\n%r = arith.negf %q : f32");
  auto difference = p.map("n", {p.input("n"), negated},
                          "%q = arith.mulf %a, %a : f32\n%r = arith.addf %q, %b : f32");
  requireExactly(p.finish(p.map("n", {difference}, "%r = math.sqrt %a : f32")),
                 {"32xf32=0.1", "32xf32=0.1"}, "32xf32=0");
}

TEST_CASE("bf16 keeps its subnormals") {
  int64_t n = GENERATE(2, 40);
  Program p({{'n', n}});
  std::string text = p.finish(p.map("n", {p.input("n")}, R"(%h = arith.truncf %a : f32 to bf16
    %d = arith.addf %h, %h : bf16
    %q = math.absf %d : bf16
    %r = arith.extf %q : bf16 to f32)"));
  // 2^-130 and 2^-129.
  std::string type = std::to_string(n) + "xf32=";
  requireExactly(text, {type + "-7.346839692639297e-40"}, type + "1.4693679385278594e-39");
  // Where a CPU has an instruction to round with, it flushes them.
  std::string lowered = emit(text, "llvm", {.targetCpu = "znver5"});
  CHECK(lowered.find("llvm.fptrunc") == std::string::npos);
  for (llvm::StringRef line : llvm::split(lowered, '\n'))
    CHECK_FALSE((line.contains("llvm.fadd") && line.contains("bf16")));
}
