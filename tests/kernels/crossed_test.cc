// Crossed products: when they are chosen, their results, and the bounds on their error.
#include "compiler/target/target.h"
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <functional>

using namespace mlc;
using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

const std::string emulated = "emulate:znver5";
constexpr int64_t rows = 40, depth = 512, columns = 256;

// On a Zen 5, the second has the instructions in their fixed order.
std::vector<std::string> crossingCpus() {
  if (Target::getHost().getMachine().hasFreeAdders)
    return {emulated, ""};
  return {emulated};
}

bool isCrossed(const std::string &text, const CompileOptions &options = {.targetCpu = emulated}) {
  return plansOf(text, options).starts_with("crossed");
}

void checkCrossed(const Program &p, const Program::Tensor &result) {
  REQUIRE(isCrossed(p.finish(result)));
  checkAgreement(p, result, crossingCpus());
}

// `change` makes the weight %r from a seeded number %a, its term %k and its column %n.
std::string layer(const std::string &change = "%r = arith.addf %a, %a : f32",
                  int64_t terms = depth) {
  Program p({{'m', 1}, {'n', columns}, {'k', terms}}, "m");
  auto weight = p.map("kn", {p.weight("kn")}, R"(%term = linalg.index 0 : index
    %column = linalg.index 1 : index
    %k = arith.index_cast %term : index to i32
    %n = arith.index_cast %column : index to i32
    %none = arith.constant 0.0 : f32
  )" + change);
  return p.finish(p.contract("mn", "k", p.input("mk"), weight));
}

// Multiplies by 2^(`index` % 32 - 16).
std::string scaleBy(const std::string &index) {
  return llvm::formatv(R"(%mask = arith.constant 31 : i32
    %middle = arith.constant 16 : i32
    %low = arith.andi {0}, %mask : i32
    %whole = arith.subi %low, %middle : i32
    %exponent = arith.sitofp %whole : i32 to f32
    %scale = math.exp2 %exponent : f32
    %r = arith.mulf %a, %scale : f32)",
                       index);
}

// Zeros where `left` is less than `right`.
std::string clear(const std::string &left, const std::string &right) {
  return llvm::formatv(R"(%few = arith.constant 9 : i32
    %isClear = arith.cmpi slt, {0}, {1} : i32
    %r = arith.select %isClear, %none, %a : f32)",
                       left, right);
}

using Change = std::function<float(float number, int64_t row, int64_t term)>;

Tensor activation(const Change &change, int64_t terms = depth) {
  Tensor tensor = seeded(io::f32Type, {rows, terms}, 1);
  for (auto [i, number] : llvm::enumerate(tensor.elements<float>()))
    number = change(number, static_cast<int64_t>(i) / terms, static_cast<int64_t>(i) % terms);
  return tensor;
}

// The first input carries the open size.
Tensor multiply(Model &model, const Tensor &input) {
  return model.call({seeded(io::f32Type, {input.shape()[0]}, 0), input})[0];
}

// Each row counts alike, whatever its size.
double measureError(const Tensor &actual, const std::vector<double> &exact) {
  double sum = 0;
  for (int64_t row = 0; row < rows; ++row) {
    double errors = 0, sizes = 0;
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
      errors += std::pow(actual.elements<float>()[i] - exact[i], 2);
      sizes += std::pow(exact[i], 2);
    }
    sum += errors / sizes;
  }
  return std::sqrt(sum / rows);
}

// The crossed product's error against f64, over the plain one's.
double compareErrors(const std::string &text, const Tensor &input) {
  int64_t terms = input.shape()[1];
  Model strict(text, {.targetCpu = emulated, .strictMath = true});
  Tensor identity = llvm::cantFail(Tensor::create(io::f32Type, {terms, terms}));
  for (int64_t term = 0; term < terms; ++term)
    identity.elements<float>()[term * terms + term] = 1;
  Tensor weight = multiply(strict, identity);
  std::vector<double> exact(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i)
    for (int64_t term = 0; term < terms; ++term)
      exact[i] += double{input.elements<float>()[i / columns * terms + term]} *
                  weight.elements<float>()[term * columns + i % columns];
  REQUIRE(isCrossed(text));
  Model crossed(text, {.targetCpu = emulated});
  return measureError(multiply(crossed, input), exact) /
         measureError(multiply(strict, input), exact);
}

} // namespace

TEST_CASE("a product is crossed only where that is allowed and gains") {
  CHECK(isCrossed(layer()));
  CHECK(!isCrossed(layer(), {.targetCpu = emulated, .strictMath = true}));
  CHECK(!isCrossed(layer(), {.targetCpu = "emulate:sapphirerapids"}));
  CHECK(!isCrossed(layer(), {.targetCpu = emulated, .precision = Precision::Int8}));
  auto [m, n, k] =
      GENERATE(table<int64_t, int64_t, int64_t>({{4, 256, 256}, {64, 16, 256}, {64, 256, 16}}));
  Program p({{'m', m}, {'n', n}, {'k', k}});
  CHECK(!isCrossed(p.finish(p.contract("mn", "k", p.input("mk"), p.weight("kn")))));
}

TEST_CASE("a weight whose zeros keep some inputs from some results is not crossed") {
  CHECK(!isCrossed(layer(clear("%k", "%n"))));
  CHECK(!isCrossed(layer(R"(%both = arith.maxsi %k, %n : i32
    %many = arith.constant 16 : i32
  )" + clear("%both", "%many"))));
  CHECK(!isCrossed(layer("%r = arith.divf %a, %none : f32")));
}

TEST_CASE("crossed products of any sizes agree with plain loops") {
  auto [m, n, k] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{16, 256, 192}, {37, 300, 257}, {300, 200, 250}, {23, 176, 3072}, {70, 160, 5000}}));
  std::string open = GENERATE("", "m");
  Program p({{'m', m}, {'n', n}, {'k', k}}, open);
  auto sums = p.contract("mn", "k", p.input("mk"), p.weight(open.empty() ? "kn" : "nk"));
  checkCrossed(p, p.map("mn", {sums, p.input("mn")}, "%r = arith.addf %a, %b : f32"));
}

TEST_CASE("products of different sizes share their subroutines, for tiles of every height") {
  Program p({{'m', 1}, {'n', 256}, {'k', 300}, {'l', 1200}}, "m");
  auto first = p.contract("ml", "k", p.input("mk"), p.weight("kl"));
  std::string text = p.finish(p.contract("mn", "l", first, p.weight("ln")));
  std::string code = emit(text, "generate", {.targetCpu = emulated});
  CHECK(llvm::StringRef(code).count("func private @scale_crossed_rows") == 1);
  CHECK(llvm::StringRef(code).count("func private @crossed_steps_8x2_32_1") == 1);
  for (const std::string &cpu : crossingCpus())
    requireSameAsPlain(text, {.targetCpu = cpu}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 61},
                       {.relative = 0, .ofLargest = 1e-5});
}

TEST_CASE("crossed convolutions, several loops of columns, and chains agree with plain loops") {
  Program p({{'b', 2},
             {'h', 21},
             {'w', 21},
             {'y', 10},
             {'x', 10},
             {'i', 3},
             {'j', 3},
             {'c', 24},
             {'g', 3},
             {'e', 160},
             {'f', 192}},
            "b");
  auto convolve = [&](const std::string &results, const std::string &weight) {
    return p.contract(results, "ijc", {p.input("bhwc"), "b, 2*y+i, 2*x+j, c"}, p.weight(weight));
  };
  SECTION("columns") { checkCrossed(p, convolve("bgyxe", "gecij")); }
  SECTION("chain") {
    auto first = p.map("byxe", {convolve("byxe", "ijce")}, "%r = math.absf %a : f32");
    checkCrossed(p, p.contract("byxf", "e", first, p.weight("fe")));
  }
}

TEST_CASE("bands of channels share prepared rows only with the product that made them") {
  int64_t edge = GENERATE(14, 30), products = GENERATE(1, 2);
  Program p({{'h', edge},
             {'w', edge},
             {'y', edge - 2},
             {'x', edge - 2},
             {'i', 3},
             {'j', 3},
             {'c', 256},
             {'e', 512}});
  auto expand = [&] { return p.contract("hwe", "c", p.input("hwc"), p.weight("ec")); };
  auto sums = expand();
  if (products == 2)
    sums = p.map("hwe", {sums, expand()}, "%r = arith.addf %a, %b : f32");
  auto result = p.contract("yxe", "ij", {sums, "y+i, x+j, e"}, p.weight("eij"));
  CHECK_THAT(kernelsOf(p.finish(result), {.targetCpu = emulated}),
             ContainsSubstring("product 8x32, stencil"));
  checkCrossed(p, result);
}

TEST_CASE("so do bands of gates") {
  Program p({{'m', 24}, {'g', 2}, {'n', 256}, {'k', 256}});
  auto gates = p.contract("mgn", "k", p.input("mk"), p.weight("gnk"));
  checkCrossed(
      p, p.map("mn", {{gates, "m, 0, n"}, {gates, "m, 1, n"}}, "%r = arith.mulf %a, %b : f32"));
}

TEST_CASE("a crossed sum may start from any number, and have no rows") {
  Program p({{'m', 1}, {'n', 256}, {'k', 256}}, "m");
  std::string text =
      p.finish(p.reduce("mn", "k", {p.input("mk"), p.weight("kn")},
                        "%t = arith.mulf %a, %b : f32\n%r = arith.addf %s, %t : f32", "2.5"));
  REQUIRE(isCrossed(text));
  requireSameAsPlain(text, {.targetCpu = emulated}, {0, 1, 19}, {.relative = 0, .ofLargest = 1e-5});
}

TEST_CASE("a crossed weight that is also a table gives its own numbers back") {
  Program p({{'m', 32}, {'n', 300}, {'k', 256}});
  auto weight = p.weight("nk");
  auto sums = p.contract("mn", "k", p.input("mk"), weight);
  std::string text = p.finish(p.map("mn", {sums},
                                    llvm::formatv(R"(%m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %seven = arith.constant 7 : index
    %k = arith.muli %m, %seven : index
    %stored = tensor.extract {0}[%n, %k] : tensor<300x256xf32>
    %far = arith.constant -1.0e9 : f32
    %isNear = arith.cmpf ogt, %a, %far : f32
    %r = arith.select %isNear, %stored, %a : f32)",
                                                  weight.name)));
  REQUIRE(isCrossed(text));
  requireSameAsPlain(text, {.targetCpu = emulated}, {1}, {.absolute = 0, .relative = 0});
}

TEST_CASE("a crossed product errs less than four times as much as a plain one") {
  auto [name, change] = GENERATE(table<std::string, Change>({
      {"even", [](float x, int64_t, int64_t) { return x; }},
      {"positive", [](float x, int64_t, int64_t) { return x + 3; }},
      {"sparse", [](float x, int64_t, int64_t) { return x > 0.8F ? x : 0; }},
      {"a late outlier", [](float x, int64_t, int64_t k) { return k == depth - 1 ? x * 1e3F : x; }},
      {"crossed outliers", [](float x, int64_t, int64_t k) { return k / 2 == 3 ? x * 1e3F : x; }},
      {"rows of any size",
       [](float x, int64_t m, int64_t) { return std::ldexp(x, static_cast<int>(m) * 6 - 115); }},
  }));
  CAPTURE(name);
  CHECK(compareErrors(layer(), activation(change)) < 4);
}

TEST_CASE("so it does with terms of any scale, dead terms and columns, and long sparse sums") {
  Change even = [](float x, int64_t, int64_t) { return x; };
  Change opposed = [](float x, int64_t, int64_t k) {
    return std::ldexp(x, 16 - static_cast<int>(k % 32));
  };
  Change huge = [](float x, int64_t, int64_t k) { return k < 9 ? 1e30F : x; };
  Change sparse = [](float x, int64_t, int64_t) { return x > 0.96F ? x : 0; };
  CHECK(compareErrors(layer(scaleBy("%k")), activation(opposed)) < 2);
  CHECK(compareErrors(layer(scaleBy("%n")), activation(even)) < 2);
  CHECK(compareErrors(layer(clear("%k", "%few")), activation(huge)) < 2);
  CHECK(compareErrors(layer(clear("%n", "%few")), activation(even)) < 2);
  CHECK(compareErrors(layer(clear("%n", "%few"), 2048), activation(sparse, 2048)) < 4);
}

TEST_CASE("a crossed row has the same bits alone as beside any neighbours, on any host") {
  Tensor input = activation([](float x, int64_t row, int64_t term) {
    constexpr std::array odd = {INFINITY, NAN, 1e38F};
    return row % 8 < 3 && term == row ? odd[row % 8] : row == 5 ? 0 : x;
  });
  Model portable(layer(), {.targetCpu = emulated});
  Tensor together = multiply(portable, input);
  CHECK(llvm::all_of(together.slice(5).elements<float>(), [](float x) { return x == 0; }));
  for (const std::string &cpu : crossingCpus()) {
    Model model(layer(), {.targetCpu = cpu});
    Tensor all = multiply(model, input);
    for (int64_t row = 0; row < rows; ++row) {
      CAPTURE(cpu, row);
      Tensor one = llvm::cantFail(Tensor::create(io::f32Type, {1, depth}));
      llvm::copy(input.slice(row).elements<float>(), one.elements<float>().begin());
      Tensor alone = multiply(model, one);
      if (row % 8 < 2) {
        CHECK(llvm::none_of(all.slice(row).elements<float>(),
                            [](float x) { return std::isfinite(x); }));
        continue;
      }
      CHECK(llvm::equal(alone.elements<float>(), all.slice(row).elements<float>()));
      CHECK(llvm::equal(alone.elements<float>(), together.slice(row).elements<float>()));
    }
  }
}
