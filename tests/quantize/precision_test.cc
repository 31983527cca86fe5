// Products in narrower numbers.
#include "compiler/quantize/rounding.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <random>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::formatv;

std::string seededBytes(size_t count) {
  std::mt19937 random(count);
  std::string bytes(count, 0);
  for (char &byte : bytes)
    byte = static_cast<char>(random());
  return "dense<\"0x" + llvm::toHex(bytes) + "\">";
}

std::string denseLayer(int64_t columns = 24) {
  return formatv(R"(
    func.func @main(%x: tensor<?x64xf32>, %bias: tensor<?x{1}xf32>) -> tensor<?x{1}xf32> {{
      %w = arith.constant {0} : tensor<64x{1}xf32>
      %y = linalg.matmul ins(%x, %w : tensor<?x64xf32>, tensor<64x{1}xf32>) outs(%bias : tensor<?x{1}xf32>) -> tensor<?x{1}xf32>
      return %y : tensor<?x{1}xf32>
    })",
                 seededConstant(64 * columns, 1), columns);
}

// `prologue` makes %a from the argument %x, and %w.
std::string paddedConvolution(const std::string &prologue) {
  return formatv(R"(
    func.func @main(%x: tensor<2x7x7x8xf32>) -> tensor<2x4x4x32xf32> {{
      {0}
      %zero = arith.constant 0.0 : f32
      %padded = tensor.pad %a low[0, 1, 1, 0] high[0, 1, 1, 0] {{
      ^bb0(%n: index, %i: index, %j: index, %c: index):
        tensor.yield %zero : f32
      } : tensor<2x7x7x8xf32> to tensor<2x9x9x8xf32>
      %zeros = arith.constant dense<0.0> : tensor<2x4x4x32xf32>
      %y = linalg.conv_2d_nhwc_fhwc {{strides = dense<2> : vector<2xi64>}
          ins(%padded, %w : tensor<2x9x9x8xf32>, tensor<32x3x3x8xf32>) outs(%zeros : tensor<2x4x4x32xf32>) -> tensor<2x4x4x32xf32>
      return %y : tensor<2x4x4x32xf32>
    })",
                 prologue);
}

// The larger of the argument and `floor`, convolved.
std::string convolutionAbove(const char *floor) {
  return paddedConvolution(formatv(R"(
      %w = arith.constant {0} : tensor<32x3x3x8xf32>
      %floor = arith.constant dense<{1}> : tensor<2x7x7x8xf32>
      %a = arith.maximumf %x, %floor : tensor<2x7x7x8xf32>)",
                                   seededConstant(int64_t{32} * 72, 2), floor));
}

// `sign` is "s" or "u". The weights have a scale and a zero point for each channel.
std::string dequantizedConvolution(const char *activationSign, const char *weightSign) {
  return paddedConvolution(formatv(R"(
      %bits = arith.bitcast %x : tensor<2x7x7x8xf32> to tensor<2x7x7x8xi32>
      %shift = arith.constant dense<12> : tensor<2x7x7x8xi32>
      %high = arith.shrui %bits, %shift : tensor<2x7x7x8xi32>
      %q = arith.trunci %high : tensor<2x7x7x8xi32> to tensor<2x7x7x8xi8>
      %ea = tensor.empty() : tensor<2x7x7x8xf32>
      %a = linalg.map ins(%q : tensor<2x7x7x8xi8>) outs(%ea : tensor<2x7x7x8xf32>) (%step: i8, %out: f32) {{
        %point = arith.constant 37.0 : f32
        %scale = arith.constant 0.02 : f32
        %real = arith.{0}itofp %step : i8 to f32
        %centred = arith.subf %real, %point : f32
        %value = arith.mulf %centred, %scale : f32
        linalg.yield %value : f32
      }
      %steps = arith.constant {2} : tensor<32x3x3x8xi8>
      %points = arith.constant {3} : tensor<32xi8>
      %scales = arith.constant {4} : tensor<32xf32>
      %ew = tensor.empty() : tensor<32x3x3x8xf32>
      %w = linalg.generic {{
          indexing_maps = [affine_map<(f, i, j, c) -> (f, i, j, c)>, affine_map<(f, i, j, c) -> (f)>,
                           affine_map<(f, i, j, c) -> (f)>, affine_map<(f, i, j, c) -> (f, i, j, c)>],
          iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
          ins(%steps, %points, %scales : tensor<32x3x3x8xi8>, tensor<32xi8>, tensor<32xf32>) outs(%ew : tensor<32x3x3x8xf32>) {{
      ^bb0(%step: i8, %point: i8, %scale: f32, %out: f32):
        %wideStep = arith.ext{1}i %step : i8 to i32
        %widePoint = arith.ext{1}i %point : i8 to i32
        %centred = arith.subi %wideStep, %widePoint : i32
        %real = arith.sitofp %centred : i32 to f32
        %value = arith.mulf %real, %scale : f32
        linalg.yield %value : f32
      } -> tensor<32x3x3x8xf32>)",
                                   activationSign, weightSign, seededBytes(size_t{32} * 72),
                                   seededBytes(32), seededConstant(32, 3)));
}

TEST_CASE("products with constant weights run in the precision that is asked for") {
  std::string text = GENERATE(denseLayer(40), convolutionAbove("0.0"), convolutionAbove("-0.5"));
  requireSameAsPlain(text, {.precision = Precision::BF16}, {1, 7}, {.ofLargest = 0.005});
  requireSameAsPlain(text, {.precision = Precision::Int8}, {1, 7}, {.ofLargest = 0.015});

  auto emitFor = [&](const char *cpu, Precision precision) {
    return emit(text, "quantize", {.targetCpu = cpu, .precision = precision});
  };
  CHECK_THAT(emitFor("znver4", Precision::Int8), ContainsSubstring("arith.extui %in : i8 to i32"));
  CHECK_THAT(emitFor("x86-64", Precision::Int8), ContainsSubstring("arith.extsi %in : i16 to i32"));
  CHECK_THAT(emitFor("znver4", Precision::BF16), ContainsSubstring("f32 to bf16"));
  CHECK_THAT(emitFor("x86-64-v3", Precision::BF16),
             ContainsSubstring("bf16 to f32") && !ContainsSubstring("f32 to bf16"));
}

TEST_CASE("a bottleneck is not rounded to bf16") {
  CHECK_THAT(
      emit(denseLayer(24), "quantize", {.targetCpu = "znver4", .precision = Precision::BF16}),
      !ContainsSubstring("bf16"));
}

TEST_CASE("the forms for dot-product instructions give the right results on any CPU") {
  std::string text = GENERATE(denseLayer(40), convolutionAbove("0.0"), convolutionAbove("-0.5"),
                              dequantizedConvolution("s", "u"), dequantizedConvolution("u", "s"));
  Precision precision = GENERATE(Precision::BF16, Precision::Int8);
  Model oracle(text, plain);
  std::string cpu = GENERATE("emulate:znver4", "emulate:x86-64-v3", "x86-64");
  CAPTURE(cpu);
  Model narrow(text, {.targetCpu = cpu, .precision = precision});
  Tensors inputs = oracle.seededInputs(1, 3);
  requireClose(narrow.call(inputs), oracle.call(inputs), {.ofLargest = 0.015});
}

TEST_CASE("in int8 a row of zeros gives zeros, and NaN spoils only its row") {
  Model model(denseLayer(), {.precision = Precision::Int8});
  Tensors inputs = tensors({"2x64xf32=0", "2x24xf32=0"});
  inputs[0].setNumber(70, NAN);
  Tensor result = model.call(inputs)[0];
  for (int64_t column = 0; column < 24; ++column) {
    CHECK(result.number(column) == 0);
    CHECK(std::isnan(result.number(24 + column)));
  }
}

TEST_CASE("in int8 a row's codes span its own range, however lopsided or extreme") {
  auto [low, high] = GENERATE(table<double, double>(
      {{-0.1, 9}, {-9, 0.1}, {2, 3}, {-3, -2}, {-0.0, 1}, {-1e36, 1e36}, {-1e-25, 3e-25}}));
  std::string cpu = GENERATE("", "x86-64");
  CAPTURE(low, high, cpu);
  Tensors inputs = tensors({"1x64xf32=0", "1x24xf32=0"});
  for (int64_t i = 0; i < 64; ++i)
    inputs[0].setNumber(i, i == 0 ? low : low + (high - low) * static_cast<double>(i) / 63);
  requireClose(Model(denseLayer(), {.targetCpu = cpu, .precision = Precision::Int8}).call(inputs),
               Model(denseLayer(), plain).call(inputs), {.relative = 0, .ofLargest = 0.01});
}

TEST_CASE("a convolution of dequantised tensors runs on their integers") {
  const char *activationSign = GENERATE("s", "u");
  const char *weightSign = GENERATE("s", "u");
  std::string text = dequantizedConvolution(activationSign, weightSign);
  requireSameAsPlain(text);
  CHECK_THAT(emit(text, "quantize"),
             ContainsSubstring("tensor<32x3x3x8xi8>) outs") && !ContainsSubstring("32x3x3x8xf32"));
}

TEST_CASE("linalg.quantized_matmul multiplies bytes") {
  std::string text = formatv(R"(
    func.func @main(%x: tensor<?x32xi8>, %za: i32) -> tensor<?x20xi32> {{
      %w = arith.constant {0} : tensor<32x20xi8>
      %zw = arith.constant {1} : i32
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7 : i32
      %n = tensor.dim %x, %c0 : tensor<?x32xi8>
      %empty = tensor.empty(%n) : tensor<?x20xi32>
      %start = linalg.fill ins(%seven : i32) outs(%empty : tensor<?x20xi32>) -> tensor<?x20xi32>
      %y = linalg.quantized_matmul ins(%x, %w, %za, %zw : tensor<?x32xi8>, tensor<32x20xi8>, i32, i32)
          outs(%start : tensor<?x20xi32>) -> tensor<?x20xi32>
      return %y : tensor<?x20xi32>
    })",
                             seededBytes(size_t{32} * 20), GENERATE(0, -11));
  requireSameAsPlain(text, {}, {1, 9});
  CHECK_THAT(emit(text, "quantize", {.targetCpu = "znver4"}),
             ContainsSubstring("arith.extui %in : i8 to i32"));
}

TEST_CASE("a large weight is narrowed in parts") {
  std::string text = formatv(R"(
    func.func @main(%x: tensor<3x1024xf32>) -> tensor<3x1100xf32> {{
      %w = arith.constant {0} : tensor<1100x1024xf32>
      %zeros = arith.constant dense<0.0> : tensor<3x1100xf32>
      %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%x, %w : tensor<3x1024xf32>, tensor<1100x1024xf32>) outs(%zeros : tensor<3x1100xf32>) -> tensor<3x1100xf32>
      return %y : tensor<3x1100xf32>
    })",
                             seededConstant(int64_t{1100} * 1024, 1));
  requireSameAsPlain(text, {.precision = GENERATE(Precision::BF16, Precision::Int8)}, {1},
                     {.ofLargest = 0.015});
}

TEST_CASE("weights round to the nearest even bf16, and NaN stays NaN") {
  std::vector<uint32_t> bits{0x3f808000, 0x3f818000, 0x3f808001,
                             0x7f7fffff, 0x7f800001, 0xff800000};
  std::vector<uint16_t> rounded(bits.size());
  roundToBf16(reinterpret_cast<const char *>(bits.data()), rounded);
  CHECK(rounded == std::vector<uint16_t>{0x3f80, 0x3f82, 0x3f81, 0x7f80, 0x7fc0, 0xff80});
}

TEST_CASE("each channel of a weight has its own scale, wherever its dimensions lie") {
  std::vector<float> weights{127, -254, 10, 20, 0, 1, 0, -127};
  std::vector<int8_t> codes(weights.size());
  std::vector<WeightDim> dims{{2, true}, {2, false}, {2, true}};
  ChannelScales channels =
      quantizeChannels(reinterpret_cast<const char *>(weights.data()), dims, codes.data());
  CHECK(codes == std::vector<int8_t>{127, -127, 10, 10, 0, 1, 0, -127});
  CHECK(channels.sums == std::vector<int32_t>{137, -117, 0, -126});
  CHECK(channels.scales[1] == 2);
}

TEST_CASE("paired weights take the scale of their largest sum") {
  std::vector<float> weights{127, 127, 127, -127, 0, 127, 127, 0};
  auto scalesOf = [&](const std::vector<WeightDim> &dims) {
    std::vector<int8_t> codes(weights.size());
    return quantizeChannels(reinterpret_cast<const char *>(weights.data()), dims, codes.data())
        .scales;
  };
  CHECK(scalesOf({{2, true}, {4, false, true}}) == std::vector<float>{2, 1});
  CHECK(scalesOf({{4, false, true}, {2, true}}) == std::vector<float>{2, 1});
  CHECK(scalesOf({{2, false, true}, {4, true}}) == std::vector<float>{1, 2, 2, 1});
  CHECK(scalesOf({{2, true}, {2, false, true}, {2, false}}) == std::vector<float>{2, 1});
}

} // namespace
} // namespace mlc::test
