// Recurrent cells, whose gates share their product's kernel.
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

// Three steps of a cell with a state and an output. `rows` is a number or "?".
std::string cell(const std::string &rows, int64_t width, int64_t gates) {
  std::string state = llvm::formatv("tensor<{0}x{1}xf32>", rows, width);
  std::string all = llvm::formatv("tensor<{0}x{1}xf32>", rows, gates * width), slices;
  for (int64_t gate = 0; gate < 4; ++gate)
    slices += llvm::formatv(
        "%g{0} = tensor.extract_slice %sum[0, {1}] [{2}, {3}] [1, 1] : {4} to {5}\n", gate,
        (gate + 1) % gates * width, rows == "?" ? "%rows" : rows, width, all, state);
  return llvm::formatv(R"(
    func.func @main(%x: {1} {{mlc.dim_names = ["n", ""]}, %first: {0} {{mlc.dim_names = ["n", ""]}) -> ({0}, {0}) {{
      %w = arith.constant {3} : {2}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %rows = tensor.dim %x, %c0 : {1}
      %last:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %first, %c = %first) -> ({0}, {0}) {{
        %sum = linalg.matmul ins(%h, %w : {0}, {2}) outs(%x : {1}) -> {1}
        {4}
        %keep = math.tanh %g0 : {0}
        %kept = arith.mulf %keep, %c : {0}
        %new = arith.subf %g1, %g2 : {0}
        %nextC = arith.addf %kept, %new : {0}
        %out = arith.addf %nextC, %g3 : {0}
        %nextH = math.tanh %out : {0}
        scf.yield %nextH, %nextC : {0}, {0}
      }
      return %last#0, %last#1 : {0}, {0}
    })",
                       state, all, llvm::formatv("tensor<{0}x{1}xf32>", width, gates * width),
                       seededConstant(gates * width * width, 1), slices);
}

} // namespace

TEST_CASE("a recurrent cell") {
  auto [rows, width, gates] = GENERATE(table<std::string, int64_t, int64_t>({{"1", 128, 4},
                                                                             {"1", 96, 3},
                                                                             {"1", 20, 4},
                                                                             {"1", 8, 2},
                                                                             {"?", 64, 4},
                                                                             {"7", 128, 3},
                                                                             {"2", 37, 4}}));
  CAPTURE(rows, width, gates);
  requireSameAsPlain(cell(rows, width, gates), {}, {1, 9}, {.ofLargest = 1e-3});
}

TEST_CASE("a cell's gates run in their product's kernel") {
  std::string rows = GENERATE("1", "?"), cpu = GENERATE("x86-64-v3", "znver4");
  CAPTURE(rows, cpu);
  CHECK_THAT(emit(cell(rows, 128, 4), "kernels", {.targetCpu = cpu}),
             !ContainsSubstring("@elementwise"));
}
