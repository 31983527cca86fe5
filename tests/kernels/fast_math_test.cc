#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <bit>
#include <cmath>
#include <numbers>

using namespace mlc::test;

namespace {

// Every 4,099th f32, which takes in NaNs, and the values where something changes.
std::vector<float> samples() {
  std::vector<float> values = {0.F, -0.F, INFINITY, -INFINITY, 88.72283F, 88.72284F, -87.3365F};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 4099)
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  return values;
}

std::vector<float> apply(const std::string &body, const std::vector<float> &values,
                         const mlc::CompileOptions &options) {
  Program p({{'n', std::ssize(values)}});
  std::string text = p.finish(p.map("n", {p.input("n")}, body));
  Tensor input = seeded(mlc::io::f32Type, {std::ssize(values)}, 0);
  std::ranges::copy(values, input.elements<float>().begin());
  return Model(text, options).call({input})[0].elements<float>().vec();
}

} // namespace

TEST_CASE("exp, tanh and erf keep their error bounds and their limits") {
  using Function = double (*)(double);
  auto [name, exact] = GENERATE(table<std::string, Function>(
      {{"exp", Function(std::exp)}, {"tanh", Function(std::tanh)}, {"erf", Function(std::erf)}}));
  std::string cpu = GENERATE(from_range(runnableCpus()));
  std::vector<float> values = samples();
  std::vector<float> results = apply("%r = math." + name + " %a : f32", values, {.targetCpu = cpu});
  for (auto [x, result] : llvm::zip_equal(values, results)) {
    double wanted = exact(x);
    bool isRight = std::abs(result - wanted) <= 5e-7 * std::abs(wanted) + 2e-38;
    if (std::isnan(x) || std::abs(x) > 200 || std::isinf(static_cast<float>(wanted)))
      isRight = std::isnan(x) ? std::isnan(result) : result == static_cast<float>(wanted);
    if (!isRight)
      FAIL(name << "(" << x << ") = " << result << ", not " << wanted << " on '" << cpu << "'");
  }
  CHECK(results.size() > 1'000'000);
}

// Within 0.51 units in the last place, with the sign of a zero.
static bool isAlmostRounded(float result, double wanted) {
  auto nearest = static_cast<float>(wanted);
  if (std::isnan(wanted) || std::isinf(nearest) || wanted == 0)
    return std::isnan(wanted) ? std::isnan(result)
                              : result == nearest && std::signbit(result) == std::signbit(nearest);
  double unit = std::ldexp(1.0, std::max(std::ilogb(wanted), -126) - 23);
  return std::abs(result - wanted) <= 0.51 * unit;
}

TEST_CASE("logarithms, sines and expm1 are almost correctly rounded") {
  using Function = double (*)(double);
  auto [name, exact] = GENERATE(table<std::string, Function>({{"log", Function(std::log)},
                                                              {"log2", Function(std::log2)},
                                                              {"log10", Function(std::log10)},
                                                              {"log1p", Function(std::log1p)},
                                                              {"expm1", Function(std::expm1)},
                                                              {"sin", Function(std::sin)},
                                                              {"cos", Function(std::cos)}}));
  std::string cpu = GENERATE(from_range(runnableCpus()));
  std::vector<float> values = samples();
  values.insert(values.end(), {1, -1, 8, 1000, 0x1p24F, std::numbers::pi_v<float>,
                               std::numbers::pi_v<float> / 2});
  std::vector<float> results = apply("%r = math." + name + " %a : f32", values, {.targetCpu = cpu});
  for (auto [x, result] : llvm::zip_equal(values, results))
    if (!isAlmostRounded(result, exact(x)))
      FAIL(name << "(" << x << ") = " << result << ", not " << exact(x) << " on '" << cpu << "'");
  CHECK(results.size() > 1'000'000);
}

TEST_CASE("pow is almost correctly rounded, and has C's special cases") {
  std::vector<float> values = {0.F,   -0.F,     1,         -1,    2,          -2,
                               3,     -3,       0.5F,      -0.5F, 1.0000001F, 1e9F,
                               -1e9F, INFINITY, -INFINITY, NAN,   1e-45F};
  for (int i = -150; i < 150; ++i)
    values.push_back(std::ldexp(1.37F + static_cast<float>(i) / 100, i / 10));
  int64_t count = std::ssize(values);
  Program p({{'m', count}, {'n', count}});
  auto base = p.input("m");
  std::string text = p.finish(p.map("mn", {base, p.input("n")}, "%r = math.powf %a, %b : f32"));
  Tensor input = seeded(mlc::io::f32Type, {count}, 0);
  std::ranges::copy(values, input.elements<float>().begin());
  Tensor results =
      Model(text, {.targetCpu = GENERATE(from_range(runnableCpus()))}).call({input, input})[0];
  for (auto [i, result] : llvm::enumerate(results.elements<float>()))
    if (double x = values[i / count], y = values[i % count];
        !isAlmostRounded(result, std::pow(x, y)))
      FAIL("pow(" << x << ", " << y << ") = " << result);
  CHECK(results.elementCount() == count * count);
}

TEST_CASE("maxima, minima and bf16 rounding give what plain loops give") {
  std::string body =
      GENERATE("%c = arith.constant 0.5 : f32\n%r = arith.maximumf %a, %c : f32",
               "%c = arith.constant 0.5 : f32\n%r = arith.minimumf %c, %a : f32",
               "%c = math.sqrt %a : f32\n%r = arith.maximumf %c, %a : f32",
               "%c = math.sqrt %a : f32\n%r = arith.minimumf %a, %c : f32",
               "%c = arith.truncf %a : f32 to bf16\n%r = arith.extf %c : bf16 to f32");
  std::vector<float> values = samples();
  // The CPU's own conversion to bf16 takes subnormal numbers for zero.
  std::erase_if(values, [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; });
  CHECK(
      std::ranges::equal(apply(body, values, {}), apply(body, values, plain), [](float x, float y) {
        return x == y || (std::isnan(x) && std::isnan(y));
      }));
}

TEST_CASE("a softmax of masked rows gives what plain loops give") {
  Program p({{'m', 3}, {'n', 19}});
  std::string text = p.finish(p.softmax(p.input("mn")));
  Tensor input = seeded(mlc::io::f32Type, {3, 19}, 0);
  // All of the first row, and a part of the second.
  std::fill_n(input.elements<float>().begin(), 30, -INFINITY);
  Tensors results = Model(text).call({input});
  requireClose(results, Model(text, plain).call({input}));
  CHECK(std::isnan(results[0].number(0)));
  CHECK(results[0].number(19) == 0);
}
