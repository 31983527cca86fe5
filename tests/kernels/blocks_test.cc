// Weights in blocks of 4 and 8 bits: a model's own, and those that --precision makes.
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

using namespace mlc;
using namespace mlc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

// These make %code, an i32, from the byte %a. A byte's halves lie along loop 3.
constexpr const char *signedByte = "%code = arith.extsi %a : i8 to i32\n";
constexpr const char *unsignedByte = "%code = arith.extui %a : i8 to i32\n";
constexpr const char *half = R"(%h = linalg.index 3 : index
  %place = arith.index_cast %h : index to i32
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %shift = arith.muli %place, %four : i32
  %byte = arith.extui %a : i8 to i32
  %moved = arith.shrui %byte, %shift : i32
  %code = arith.andi %moved, %mask : i32
  )";

// These make %point, an f32, perhaps from %c.
constexpr const char *fixedZero = "%point = arith.constant 8.0 : f32\n";
constexpr const char *byteZero = "%point = arith.uitofp %c : i8 to f32\n";
constexpr const char *realZero = "%point = arith.extf %c : bf16 to f32\n";

// `n` columns of `b` blocks, each of `j` bytes with `h` codes.
struct StoredLayer {
  StoredLayer(int64_t rows, int64_t columns, int64_t terms, const char *code, const char *zero)
      : p({{'m', rows},
           {'n', columns},
           {'b', 3},
           {'j', code == half ? terms / 2 : terms},
           {'h', code == half ? 2 : 1}},
          "m") {
    auto codes = p.weight("nbj", "i8"), scales = p.weight("nb");
    auto weight = p.map("nbjh", {codes, scales, p.weight("nb", zero == realZero ? "bf16" : "i8")},
                        std::string(code) + zero + R"(%real = arith.sitofp %code : i32 to f32
      %level = arith.subf %real, %point : f32
      %r = arith.mulf %level, %b : f32)");
    result = p.contract("mn", "bjh", p.input("mbjh"), weight);
  }

  Program p;
  Program::Tensor result;
};

// Row `m` is 64 everywhere, or -64, or takes turns: the worst for sums of 16 bits. Rounding it to
// bytes changes nothing.
Tensor extremeRows(llvm::ArrayRef<int64_t> shape) {
  Tensor rows = seeded(io::f32Type, shape, 0);
  int64_t depth = rows.elementCount() / shape[0];
  for (int64_t i = 0; i < rows.elementCount(); ++i)
    rows.setNumber(i, i / depth % 3 == 0 || (i / depth % 3 == 2 && i % 2) ? 64 : -64);
  return rows;
}

std::string denseLayer(int64_t columns, int64_t depth) {
  Program p({{'m', 1}, {'n', columns}, {'k', depth}}, "m");
  auto x = p.input("mk");
  return p.finish(p.contract("mn", "k", x, p.weight("kn")));
}

Tensors rowsFor(int64_t rows, int64_t depth) {
  return {seeded(io::f32Type, {rows}, 0), seeded(io::f32Type, {rows, depth}, 1)};
}

double relativeError(const Tensor &actual, const Tensor &expected) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < expected.elementCount(); ++i) {
    error += std::pow(actual.number(i) - expected.number(i), 2);
    size += std::pow(expected.number(i), 2);
  }
  return std::sqrt(error / size);
}

} // namespace

TEST_CASE("a model's own blocks keep their numbers and their size") {
  auto [rows, columns, terms, code, zero] =
      GENERATE(table<int64_t, int64_t, int64_t, const char *, const char *>(
          {{13, 70, 32, half, fixedZero},
           {1, 129, 16, half, realZero},
           {7, 5, 256, half, byteZero},
           {1, 37, 24, signedByte, fixedZero},
           {8, 64, 128, unsignedByte, byteZero}}));
  CAPTURE(rows, columns, terms, code, zero);
  StoredLayer layer(rows, columns, terms, code, zero);
  std::string text = layer.p.finish(layer.result);
  CHECK_THAT(plansOf(text, {}),
             ContainsSubstring(
                 llvm::formatv("{0} bits in blocks of {1}", code == half ? 4 : 8, terms).str()));
  checkAgreement(layer.p, layer.result);
}

TEST_CASE("each dot instruction multiplies blocks exactly") {
  auto [terms, code, zero] = GENERATE(table<int64_t, const char *, const char *>(
      {{64, half, byteZero}, {16, half, fixedZero}, {32, unsignedByte, realZero}}));
  CAPTURE(terms, code, zero);
  StoredLayer layer(1, 70, terms, code, zero);
  std::string text = layer.p.finish(layer.result);
  Model oracle(text, plain);
  for (const std::string &cpu : cpusWithDots()) {
    CAPTURE(cpu);
    Model narrow(text, {.targetCpu = cpu, .precision = Precision::Int8});
    for (int64_t rows : {1, 9}) {
      std::vector<int64_t> shape = layer.p.inputs.back().first;
      shape[0] = rows;
      Tensors inputs = {seeded(io::f32Type, {rows}, 0), extremeRows(shape)};
      // For 8 bits on AVX2, such rows are rounded to 63.5 codes, which is off by 1 in 127.
      double share = code == half ? 1e-5 : 0.01;
      requireClose(narrow.call(inputs), oracle.call(inputs), {.relative = 0, .ofLargest = share});
      inputs[1] = seeded(io::f32Type, shape, 1);
      CHECK(relativeError(narrow.call(inputs)[0], oracle.call(inputs)[0]) < 0.01);
    }
  }
  CHECK_THAT(plansOf(text, {.targetCpu = "znver4", .precision = Precision::Int8}),
             ContainsSubstring("vpdpbusd"));
  CHECK_THAT(plansOf(text, {.targetCpu = "znver3", .precision = Precision::Int8}),
             ContainsSubstring("pmaddubsw"));
}

TEST_CASE("int4 errs less than 16 fixed levels would, for normal numbers") {
  auto [columns, depth] = GENERATE(table<int64_t, int64_t>({{96, 256}, {37, 100}}));
  std::string text = denseLayer(columns, depth);
  Tensors inputs = rowsFor(50, depth), expected = Model(text, plain).call(inputs);
  for (const std::string &cpu : cpusWithDots()) {
    CAPTURE(columns, cpu);
    Model narrow(text, {.targetCpu = cpu, .precision = Precision::Int4});
    // Rotated weights are nearly normal, and the best such levels would leave 0.107.
    CHECK(relativeError(narrow.call(inputs)[0], expected[0]) < 0.085);
  }
}

TEST_CASE(
    "int4 is as accurate whatever a weight's size, and for the small terms beside large ones") {
  // Every eighth term is 30 times as large, and meets zeros.
  std::string size = GENERATE("1.0", "1.0e-20", "1.0e20");
  Program p({{'m', 20}, {'n', 64}, {'k', 128}});
  auto everyEighth = [&](const Program::Tensor &x, const char *own, const std::string &other) {
    return p.map(x.axes, {x},
                 llvm::formatv(R"(%k = linalg.index 1 : index
      %eight = arith.constant 8 : index
      %place = arith.remui %k, %eight : index
      %isFirst = arith.cmpi eq, %place, %zero : index
      %own = arith.constant {0} : f32
      %one = arith.constant 1.0 : f32
      %all = arith.constant {1} : f32
      %factor = arith.select %isFirst, %own, %one : f32
      %t = arith.mulf %a, %factor : f32
      %r = arith.mulf %t, %all : f32)",
                               own, other));
  };
  auto x = everyEighth(p.input("mk"), "0.0", "1.0");
  std::string text = p.finish(p.contract("mn", "k", x, everyEighth(p.weight("nk"), "30.0", size)));
  Tensors inputs = {seeded(io::f32Type, {20, 128}, 1)};
  // Unbalanced, the large terms would make the steps ten times as coarse, for an error near 0.7.
  CHECK(relativeError(Model(text, {.precision = Precision::Int4}).call(inputs)[0],
                      Model(text, plain).call(inputs)[0]) < 0.2);
}

TEST_CASE("int4 takes at most 4.75 bits a weight") {
  constexpr int64_t size = 512;
  Model model(denseLayer(size, size), {.precision = Precision::Int4});
  CHECK(mlcModelWeightBytes(model.get()) <= size * size * 19 / 32);
}

TEST_CASE("in blocks, a row's bits depend on neither its neighbours nor the threads") {
  constexpr int64_t columns = 200, depth = 160, rows = 20;
  Tensors inputs = rowsFor(rows, depth), first = rowsFor(1, depth);
  for (int64_t i = 0; i < depth; ++i) {
    first[1].setNumber(i, inputs[1].number(i));
    inputs[1].setNumber(2 * depth + i, 0);
  }
  inputs[1].setNumber(depth + 5, NAN);
  for (Model &model : compileBothWays(denseLayer(columns, depth), {.precision = Precision::Int4})) {
    Tensor alone = model.call(first)[0];
    REQUIRE(mlcSessionSetThreads(model.session(), 3) == MLC_OK);
    Tensor all = model.call(inputs)[0];
    CHECK((all.bytes().take_front(alone.bytes().size()) == alone.bytes()));
    for (int64_t column = 0; column < columns; ++column) {
      CHECK(std::isnan(all.number(columns + column)));
      CHECK(all.number(2 * columns + column) == 0);
    }
  }
}

TEST_CASE("an outlier coarsens only its own block of the activation") {
  constexpr int64_t depth = 128;
  Program p({{'m', 1}, {'n', 32}, {'b', 4}, {'j', 32}});
  auto codes = p.weight("nbj", "i8"), scales = p.weight("nb");
  auto weight = p.map("nbj", {codes, scales}, R"(%real = arith.sitofp %a : i8 to f32
    %r = arith.mulf %real, %b : f32)");
  std::string text = p.finish(p.contract("mn", "bj", p.input("mbj"), weight));
  Tensors calm = {seeded(io::f32Type, {1, 4, 32}, 1)}, wild = {seeded(io::f32Type, {1, 4, 32}, 1)};
  for (int64_t i = 0; i < depth / 4; ++i) {
    calm[0].setNumber(i, 0);
    wild[0].setNumber(i, i == 0 ? 500 : 0);
  }
  Model narrow(text, {.targetCpu = "emulate:znver4", .precision = Precision::Int8}), exact(text);
  Tensor calmNarrow = narrow.call(calm)[0], calmExact = exact.call(calm)[0];
  Tensor wildNarrow = narrow.call(wild)[0], wildExact = exact.call(wild)[0];
  for (int64_t column = 0; column < 32; ++column)
    CHECK(std::abs((wildNarrow.number(column) - wildExact.number(column)) -
                   (calmNarrow.number(column) - calmExact.number(column))) < 0.05);
}

TEST_CASE("a weight of 16 bits stays that wide") {
  Program p({{'m', 100}, {'n', 256}, {'k', 64}});
  auto weight = p.map("kn", {p.weight("kn", "bf16")}, "%r = arith.extf %a : bf16 to f32");
  auto result = p.contract("mn", "k", p.input("mk"), weight);
  CHECK(mlcModelWeightBytes(Model(p.finish(result)).get()) < int64_t{256} * 64 * 3);
  checkAgreement(p, result);
}
