// The error of Winograd's algorithm, and its absence under strict math.
#include "tests/kernels/program.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>

using namespace mlc;
using namespace mlc::test;

namespace {

constexpr int64_t channels = 64;

std::string convolution(int64_t edge) {
  Program p({{'y', edge},
             {'x', edge},
             {'h', edge + 2},
             {'w', edge + 2},
             {'i', 3},
             {'j', 3},
             {'c', channels},
             {'f', channels}});
  return p.finish(p.contract("yxf", "ijc", {p.input("hwc"), "y+i, x+j, c"}, p.weight("ijcf")));
}

// The largest result whose window lacks a pixel of ones in a map of zeros, wherever that lies.
double findLargestLeak(Model &model, int64_t edge) {
  double largest = 0;
  for (int64_t row = 0; row < 6; ++row) {
    for (int64_t column = 0; column < 6; ++column) {
      Tensor map = llvm::cantFail(Tensor::create(io::f32Type, {edge + 2, edge + 2, channels}));
      llvm::fill(map.slice(row).slice(column).elements<float>(), 1.F);
      Tensor result = model.call({map})[0];
      for (int64_t y = 0; y < edge; ++y)
        for (int64_t x = 0; x < edge; ++x)
          if (y > row || y + 2 < row || x > column || x + 2 < column)
            for (float element : result.slice(y).slice(x).elements<float>())
              largest = std::max<double>(largest, std::abs(element));
    }
  }
  return largest;
}

} // namespace

TEST_CASE("Winograd spreads an input no further than the manual says") {
  auto [edge, plan] =
      GENERATE(table<int64_t, std::string>({{16, "winograd 4"}, {9, "winograd 3"}}));
  std::string text = convolution(edge);
  CompileOptions options{.targetCpu = "emulate:x86-64-v3"};
  REQUIRE(plansOf(text, options).find(plan) != std::string::npos);
  Model model(text, options);
  // No weight is above 0.5.
  double leak = findLargestLeak(model, edge) / (0.5 * channels);
  CAPTURE(edge, leak);
  CHECK(leak < 5e-7);
}

TEST_CASE("strict math spreads nothing, and is still tuned") {
  std::string text = convolution(16);
  Precision precision = GENERATE(Precision::F32, Precision::BF16);
  CompileOptions strict{.precision = precision, .strictMath = true};
  CHECK(emit(text, "generate", strict).find("product") != std::string::npos);
  Model model(text, strict);
  CHECK(findLargestLeak(model, 16) == 0);
}
