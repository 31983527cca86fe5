// What a narrow precision does to a model whose state grows.
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::formatv;

// Makes %y, the attention of %x to the rows of `cache`.
std::string mix(const char *cache) {
  return formatv(R"(
    %length = tensor.dim {0}, %c0 : !rows
    %blank = tensor.splat %zero[%count, %length] : !scores
    %scores = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
        ins(%x, {0} : !rows, !rows) outs(%blank : !scores) -> !scores
    %eighth = arith.constant 0.125 : f32
    %eighths = tensor.splat %eighth[%count, %length] : !scores
    %scaled = linalg.mul ins(%scores, %eighths : !scores, !scores) outs(%blank : !scores) -> !scores
    %weights = linalg.softmax dimension(1) ins(%scaled : !scores) outs(%blank : !scores) -> !scores
    %y = linalg.matmul ins(%weights, {0} : !scores, !rows) outs(%zeros : !rows) -> !rows)",
                 cache);
}

const std::string append =
    "%all = tensor.concat dim(0) %past, %new : (!rows, !rows) -> !rows" + mix("%all");

// `body` makes %all and %y from %past and %new.
std::string decoder(const std::string &body) {
  return formatv(R"(
    !rows = tensor<?x64xf32>
    !scores = tensor<?x?xf32>
    func.func @main(%past: !rows, %x: !rows, %hasPast: i1) -> (!rows, !rows) {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %count = tensor.dim %x, %c0 : !rows
      %zeros = tensor.splat %zero[%count] : !rows
      %w = arith.constant {0} : tensor<64x64xf32>
      %new = linalg.matmul ins(%x, %w : !rows, tensor<64x64xf32>) outs(%zeros : !rows) -> !rows
      {1}
      return %all, %y : !rows, !rows
    })",
                 seededConstant(int64_t{64} * 64, 1), body);
}

std::string merged() {
  return decoder("%both:2 = scf.if %hasPast -> (!rows, !rows) {" + append +
                 "\n scf.yield %all, %y : !rows, !rows } else {" + mix("%new") + R"(
      scf.yield %new, %y : !rows, !rows
    }
    %all = tensor.cast %both#0 : !rows to !rows
    %y = tensor.cast %both#1 : !rows to !rows)");
}

CompileOptions withCache(Precision precision, bool optimize = true) {
  return {.optimize = optimize, .precision = precision, .states = {{"result0", "arg0"}}};
}

Tensors stepOf(int64_t count, bool hasPast) {
  return {seeded(io::f32Type, {count, 64}, count), tensor(hasPast ? "i1=1" : "i1=0")};
}

TEST_CASE("a narrow decoder keeps its cache in 16 bits") {
  std::string text = GENERATE(decoder(append), merged());
  auto [precision, type, share] = GENERATE(table<Precision, std::string, double>(
      {{Precision::BF16, "bf16", 0.01}, {Precision::Int8, "f16", 0.03}}));
  CHECK_THAT(emit(text, "quantize", withCache(precision)),
             ContainsSubstring("%arg0: tensor<?x64x" + type));
  Model narrow(text, withCache(precision)), oracle(text, withCache(Precision::F32, false));
  for (auto [count, hasPast] : {std::pair(5, false), {1, true}, {40, true}, {2, false}, {1, true}})
    requireClose(narrow.call(stepOf(count, hasPast)), oracle.call(stepOf(count, hasPast)),
                 {.ofLargest = share});
}

TEST_CASE("a key that is too large for f16 is an error") {
  Tensors step = stepOf(1, false);
  step[0].setNumber(0, 1e6);
  CHECK_THAT(Model(decoder(append), withCache(Precision::Int8)).failureOf(step),
             ContainsSubstring("too large for a cache in f16"));
  CHECK(std::isfinite(Model(decoder(append), withCache(Precision::BF16)).call(step)[0].number(0)));
}

TEST_CASE("a cache that anything but attention reads stays in f32") {
  std::string reader = GENERATE("%y = math.absf %all : !rows", R"(
    %length = tensor.dim %all, %c0 : !rows
    %blank = tensor.splat %zero[%length] : !rows
    %y = linalg.matmul ins(%all, %w : !rows, tensor<64x64xf32>) outs(%blank : !rows) -> !rows)");
  std::string text =
      decoder("%all = tensor.concat dim(0) %past, %new : (!rows, !rows) -> !rows\n" + reader);
  CHECK_THAT(emit(text, "quantize", withCache(Precision::Int8)),
             ContainsSubstring("%arg0: tensor<?x64xf32>"));
}

TEST_CASE("int8 gives a decoder a scale for each block") {
  CHECK_THAT(plansOf(decoder(append), withCache(Precision::Int8)),
             ContainsSubstring("8 bits in rotated blocks"));
  CHECK_THAT(plansOf(decoder(append), {.precision = Precision::Int8}),
             !ContainsSubstring("blocks"));
}

TEST_CASE("a call that fails in a branch before it writes the cache leaves it whole") {
  std::string text = decoder(R"(
    %both:2 = scf.if %hasPast -> (!rows, !rows) {
      %first = tensor.extract %x[%c0, %c0] : !rows
      %isNumber = arith.cmpf ord, %first, %first : f32
      cf.assert %isNumber, "not a number"
      )" + append + R"(
      scf.yield %all, %y : !rows, !rows
    } else {
      scf.yield %new, %x : !rows, !rows
    }
    %all = tensor.cast %both#0 : !rows to !rows
    %y = tensor.cast %both#1 : !rows to !rows)");
  Model model(text, withCache(Precision::F32)), untroubled(text, withCache(Precision::F32));
  model.call(stepOf(3, false));
  untroubled.call(stepOf(3, false));
  Tensors bad = stepOf(1, true);
  bad[0].setNumber(0, NAN);
  CHECK_THAT(model.failureOf(bad), ContainsSubstring("not a number"));
  requireClose(model.call(stepOf(1, true)), untroubled.call(stepOf(1, true)));
}

TEST_CASE("a cache in a branch grows in place") {
  constexpr int64_t rowBytes = 64 * sizeof(float), prompt = 100, steps = 50;
  Model model(merged(), withCache(GENERATE(Precision::F32, Precision::Int8)));
  model.call(stepOf(prompt, false));
  int64_t before = model.stat(MLC_STAT_COPIED_BYTES);
  for (int step = 0; step < steps; ++step)
    model.call(stepOf(1, true));
  // It may move once, and each step copies its own row and its result.
  CHECK(model.stat(MLC_STAT_COPIED_BYTES) - before <= (prompt + 3 * steps) * rowBytes);
}

} // namespace
} // namespace mlc::test
