#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <complex>
#include <numbers>

namespace mlc::test {
namespace {

// The definition, for x[lines, length, parts].
Tensor sumOfWaves(const Tensor &x) {
  int64_t lines = x.shape()[0], length = x.shape()[1], parts = x.shape()[2];
  Tensor y = seeded(io::f32Type, {lines, length, 2}, 0);
  for (int64_t at = 0; at < lines * length; ++at) {
    std::complex<double> sum;
    for (int64_t n = 0; n < length; ++n) {
      int64_t first = (at / length * length + n) * parts;
      double turns = static_cast<double>(n * at % length) / static_cast<double>(length);
      sum += std::complex(x.number(first), parts == 2 ? x.number(first + 1) : 0) *
             std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    y.setNumber(2 * at, sum.real());
    y.setNumber(2 * at + 1, sum.imag());
  }
  return y;
}

std::string transform(const std::string &length, int64_t parts,
                      const std::string &nodes = "y = DFT(x)") {
  return importText(
      20,
      llvm::formatv("(float[3,{0},{1}] x) => (float[] y) {{ {2} }", length, parts, nodes).str());
}

const io::Tolerance tolerance{.relative = 0, .ofLargest = 2e-6};

TEST_CASE("a transform of any fixed length is the sum of its waves") {
  // One round, several, a large prime factor, and a prime too large for a round.
  auto [length, parts] = GENERATE(
      table<int64_t, int64_t>({{1, 2}, {12, 1}, {400, 1}, {1024, 2}, {6 * 53, 2}, {263, 1}}));
  CAPTURE(length, parts);
  Tensor x = seeded(io::f32Type, {3, length, parts}, 1);
  for (const CompileOptions &options : {CompileOptions(), plain})
    requireClose(Model(transform(std::to_string(length), parts), options).call({x}),
                 {sumOfWaves(x)}, tolerance);
}

TEST_CASE("one compilation transforms every length") {
  for (Model &model : compileBothWays(transform("N", 2), {})) {
    for (int64_t length : {1, 2, 33, 256, 257, 2100}) {
      CAPTURE(length);
      Tensor x = seeded(io::f32Type, {3, length, 2}, length);
      requireClose(model.call({x}), {sumOfWaves(x)}, tolerance);
    }
  }
}

TEST_CASE("half a spectrum gives its signal back") {
  Tensor x = seeded(io::f32Type, {3, 480, 1}, 1);
  Model model(
      transform("480", 1, "half = DFT<onesided = 1>(x) y = DFT<inverse = 1, onesided = 1>(half)"));
  requireClose(model.call({x}), {x}, tolerance);
}

TEST_CASE("a narrow precision leaves a transform exact") {
  Tensor x = seeded(io::f32Type, {3, 512, 2}, 1);
  requireClose(Model(transform("512", 2), {.precision = Precision::Int8}).call({x}),
               {sumOfWaves(x)}, tolerance);
}

} // namespace
} // namespace mlc::test
