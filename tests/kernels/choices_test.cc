// Each optimisation happens. The other tests would pass without it.
#include "tests/kernels/program.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace mlc;
using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

namespace {

constexpr const char *relu = R"(%none = arith.constant 0.0 : f32
  %r = arith.maximumf %a, %none : f32)";

// The kernels without their tiles' sizes.
std::string linksOf(const std::string &text, const std::string &cpu) {
  std::string kernels = kernelsOf(text, {.targetCpu = cpu});
  for (llvm::Regex tile(" [0-9]+x[0-9]+"); tile.match(kernels);)
    kernels = tile.sub("", kernels);
  return kernels;
}

std::string convolution(int64_t edge, int64_t channels) {
  Program p({{'h', edge},
             {'w', edge},
             {'u', edge + 2},
             {'v', edge + 2},
             {'y', edge},
             {'x', edge},
             {'i', 3},
             {'j', 3},
             {'c', channels},
             {'f', 64}});
  auto sums =
      p.contract("yxf", "ijc", {p.pad(p.input("hwc"), "uvc", 1), "y+i, x+j, c"}, p.weight("ijcf"));
  return p.finish(p.map("yxf", {sums}, relu));
}

// Its f32 weight is exact in bf16.
std::string halvableLayer(int64_t rows, const std::string &open = "",
                          const std::string &type = "bf16") {
  Program p({{'m', rows}, {'n', 256}, {'k', 64}}, open);
  auto weight =
      p.map("kn", {p.weight("kn")},
            "%t = arith.truncf %a : f32 to " + type + "\n%r = arith.extf %t : " + type + " to f32");
  return p.finish(p.contract("mn", "k", p.input("mk"), weight));
}

// `rows` of 256 by a weight that keeps one number in twenty, which is exact in bf16. `tail` makes
// the result %r from the product %y.
std::string prunedLayer(const std::string &arguments, const std::string &rows,
                        const std::string &tail) {
  return llvm::formatv(R"(
    #csr = #sparse_tensor.encoding<{{map = (i, j) -> (i : dense, j : compressed)}>
    !rows = tensor<{1}x256xf32>
    func.func @main(%x: !rows {0}) -> !rows {{
      %w = tensor.generate {{
      ^bb0(%k: index, %n: index):
        %twenty = arith.constant 20 : index
        %sum = arith.addi %k, %n : index
        %place = arith.remui %sum, %twenty : index
        %zero = arith.constant 0 : index
        %isKept = arith.cmpi eq, %place, %zero : index
        %v = arith.uitofp %isKept : i1 to f32
        tensor.yield %v : f32
      } : tensor<256x256xf32>
      %none = arith.constant 0.0 : f32
      %zeros = linalg.fill ins(%none : f32) outs(%x : !rows) -> !rows
      %y = linalg.matmul ins(%x, %w : !rows, tensor<256x256xf32>) outs(%zeros : !rows) -> !rows
      {2}
      return %r : !rows
    })",
                       arguments, rows, tail);
}

} // namespace

TEST_CASE("a softmax is one kernel") {
  Program p({{'m', 64}, {'n', 1000}});
  CHECK(linksOf(p.finish(p.softmax(p.input("mn"))), GENERATE("x86-64-v3", "znver4")) ==
        "fold, map, fold, map");
}

TEST_CASE("an inverted residual block is one kernel") {
  Program p({{'h', 56},
             {'w', 56},
             {'u', 58},
             {'v', 58},
             {'y', 56},
             {'x', 56},
             {'i', 3},
             {'j', 3},
             {'c', 24},
             {'e', 144}});
  auto expanded = p.map("hwe", {p.contract("hwe", "c", p.input("hwc"), p.weight("ec"))}, relu);
  auto filtered =
      p.contract("yxe", "ij", {p.pad(expanded, "uve", 1), "y+i, x+j, e"}, p.weight("eij"));
  std::string text =
      p.finish(p.contract("yxc", "e", p.map("yxe", {filtered}, relu), p.weight("ce")));
  CHECK(linksOf(text, GENERATE("x86-64-v3", "znver4")) == "product, pad, stencil, product");
}

TEST_CASE("a 3x3 convolution runs as Winograd's, with its padding and its epilogue") {
  std::string cpu = GENERATE("x86-64-v3", "znver4"), text = convolution(28, 64);
  CHECK_THAT(plansOf(text, {.targetCpu = cpu}), StartsWith("winograd 4x4"));
  CHECK(linksOf(text, cpu) == "winograd, product");
  CHECK_THAT(plansOf(text, {.targetCpu = cpu, .strictMath = true}), StartsWith("direct"));
}

TEST_CASE("a 3x3 convolution gets the faster of Winograd and narrow numbers, and always one") {
  using enum Precision;
  auto [cpu, precision, edge, channels, plan] =
      GENERATE(table<std::string, Precision, int64_t, int64_t, std::string>(
          {{"x86-64-v3", Int8, 28, 64, "winograd"},
           {"x86-64-v3", Int8, 28, 20, "direct, int8, with pmaddubsw"},
           {"x86-64-v3", BF16, 14, 64, "winograd"},
           {"znver4", Int8, 28, 64, "direct, int8, with vpdpbusd"},
           {"znver4", BF16, 28, 64, "winograd"},
           {"znver4", BF16, 28, 20, "direct, bf16, with vdpbf16ps"},
           {"znver4", BF16, 14, 64, "direct, bf16, with vdpbf16ps"}}));
  CAPTURE(cpu, edge, channels);
  CHECK_THAT(plansOf(convolution(edge, channels), {.targetCpu = cpu, .precision = precision}),
             StartsWith(plan));
}

TEST_CASE("a weight is halved only for few rows") {
  CompileOptions options{.targetCpu = GENERATE("x86-64-v3", "znver4")};
  auto isHalved = ContainsSubstring("weight in bf16 (bf16_pairs)");
  CHECK_THAT(plansOf(halvableLayer(1), options), isHalved);
  CHECK_THAT(plansOf(halvableLayer(8), options), isHalved);
  CHECK_THAT(plansOf(halvableLayer(64), options), !isHalved);
  CHECK_THAT(plansOf(halvableLayer(1, "m"), options), !isHalved);
  CHECK_THAT(plansOf(halvableLayer(1, "", "f16"), options), ContainsSubstring("weight in f16"));
  CHECK_THAT(plansOf(halvableLayer(64, "", "f16"), options), ContainsSubstring("weight in f32"));
}

TEST_CASE("in a model whose state grows, open rows are mostly one") {
  std::string text = prunedLayer(", %past: !rows", "?",
                                 "%r = tensor.concat dim(0) %past, %y : (!rows, !rows) -> !rows");
  CompileOptions options{.targetCpu = "x86-64-v3"};
  auto isHalved = ContainsSubstring("bf16_pairs");
  CHECK_THAT(plansOf(text, options), !isHalved);
  options.states = {{.output = "result0", .input = "arg1"}};
  CHECK_THAT(plansOf(text, options), isHalved);
}

TEST_CASE("a pruned weight gets the faster of its sparse kernel and narrow numbers") {
  auto planFor = [](const std::string &rows, const char *cpu) {
    return plansOf(prunedLayer("", rows, "%r = math.absf %y : !rows"),
                   {.targetCpu = cpu, .precision = Precision::Int8});
  };
  CHECK_THAT(planFor("128", "x86-64-v3"), StartsWith("pruned"));
  CHECK_THAT(planFor("1", "x86-64-v3"), StartsWith("direct, int8"));
  CHECK_THAT(planFor("?", "znver4"), StartsWith("direct, int8"));
}

TEST_CASE("a layer that feeds a sparse product is planned like any other") {
  std::string text = prunedLayer(", %a: tensor<128x128xf32, #csr>", "128",
                                 "%r = linalg.matmul ins(%a, %y : tensor<128x128xf32, #csr>, "
                                 "!rows) outs(%zeros : !rows) -> !rows");
  CHECK_THAT(plansOf(text, {.targetCpu = "x86-64-v3"}),
             StartsWith("pruned") && ContainsSubstring("sparse, as spmm"));
}

TEST_CASE("a row's scale and zero point come from one kernel") {
  Program p({{'m', 64}, {'n', 64}, {'k', 64}});
  std::string text = p.finish(p.contract("mn", "k", p.input("mk"), p.weight("kn")));
  CHECK_THAT(emit(text, "kernels", {.precision = Precision::Int8}),
             ContainsSubstring("-> tensor<64xf32>, tensor<64xi32>"));
}
