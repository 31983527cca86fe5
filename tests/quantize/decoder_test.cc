// What a narrow precision does to a model whose state grows.
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::formatv;

// Makes %y, which mixes the rows of `cache` for each of %x.
std::string mix(const char *cache) {
  return formatv(R"(
    %length = tensor.dim {0}, %c0 : !rows
    %noScores = tensor.splat %zero[%count, %length] : tensor<?x?xf32>
    %scores = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
        ins(%x, {0} : !rows, !rows) outs(%noScores : tensor<?x?xf32>) -> tensor<?x?xf32>
    %y = linalg.matmul ins(%scores, {0} : tensor<?x?xf32>, !rows) outs(%zeros : !rows) -> !rows)",
                 cache);
}

const std::string append =
    "%all = tensor.concat dim(0) %past, %new : (!rows, !rows) -> !rows" + mix("%all");

// `body` makes %all and %y from %past and %new.
std::string decoder(const std::string &body) {
  return formatv(R"(
    !rows = tensor<?x64xf32>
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

TEST_CASE("a cache that anything but a product reads stays in f32") {
  std::string text = decoder("%all = tensor.concat dim(0) %past, %new : (!rows, !rows) -> !rows\n"
                             "%y = math.absf %all : !rows");
  CHECK_THAT(emit(text, "quantize", withCache(Precision::Int8)),
             ContainsSubstring("%arg0: tensor<?x64xf32>"));
}

TEST_CASE("int8 gives a decoder a scale for each block") {
  CHECK_THAT(plansOf(decoder(append), withCache(Precision::Int8)),
             ContainsSubstring("8 bits in rotated blocks"));
  CHECK_THAT(plansOf(decoder(append), {.precision = Precision::Int8}),
             !ContainsSubstring("blocks"));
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
