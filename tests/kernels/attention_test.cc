// Attention's own kernels, against plain loops.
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

constexpr const char *minusInfinity = "0xFF800000", *lowest = "-3.40282347e38";

// Lets a query see the `width` keys that end at its own, which is `past` after its number.
std::string window(int64_t past, int64_t width, const std::string &hidden, bool isAdded) {
  return llvm::formatv(R"(%q = linalg.index 2 : index
    %k = linalg.index 3 : index
    %past = arith.constant {0} : index
    %width = arith.constant {1} : index
    %own = arith.addi %q, %past : index
    %distance = arith.subi %own, %k : index
    %isSeen = arith.cmpi ult, %distance, %width : index
    %hidden = arith.constant {2} : f32
    )",
                       past, width, hidden)
             .str() +
         (isAdded ? R"(%none = arith.constant 0.0 : f32
    %bias = arith.select %isSeen, %none, %hidden : f32
    %r = arith.addf %a, %bias : f32)"
                  : "%r = arith.select %isSeen, %a, %hidden : f32");
}

// Two heads of keys, each with three of queries.
struct GroupedAttention {
  GroupedAttention(int64_t queries, int64_t keys, const std::string &open)
      : p({{'h', 2}, {'g', 3}, {'q', queries}, {'k', keys}, {'d', 16}}, open) {
    Program::Tensor q = p.input("qhgd"), k = p.input("hkd");
    products = p.contract("hgqk", "d", q, k);
    values = p.input("hkd");
  }
  Program::Tensor mix(const Program::Tensor &weights) {
    return p.contract("qhgd", "k", weights, values);
  }
  Program::Tensor attend(const std::string &score) {
    return mix(p.softmax(p.map("hgqk", {products}, score)));
  }

  Program p;
  Program::Tensor products, values;
};

Tensors inputsOf(const Program &p) {
  Tensors inputs;
  for (const auto &[shape, element] : p.inputs)
    inputs.push_back(seeded(io::f32Type, shape, inputs.size()));
  return inputs;
}

} // namespace

TEST_CASE("attention with a bias, around the sizes of its vectors, tiles, bands and chunks") {
  auto [queries, keys, features, valueFeatures, open] =
      GENERATE(table<int64_t, int64_t, int64_t, int64_t, std::string>({{1, 19, 24, 24, ""},
                                                                       {1, 257, 5, 80, "bqk"},
                                                                       {2, 384, 64, 7, ""},
                                                                       {67, 101, 24, 33, "bqk"},
                                                                       {150, 515, 17, 24, ""}}));
  CAPTURE(queries, keys, features, valueFeatures, open);
  Program p({{'b', 2},
             {'h', 3},
             {'g', 2},
             {'q', queries},
             {'k', keys},
             {'d', features},
             {'e', valueFeatures}},
            open);
  auto q = p.input("bqhgd"), k = p.input("bkhd"), v = p.input("bkhe");
  auto scores = p.map("bhgqk", {p.contract("bhgqk", "d", q, k), p.input("bqk")},
                      "%r = arith.addf %a, %b : f32");
  auto result = p.contract("bqhge", "k", p.softmax(scores), v);
  CHECK_THAT(plansOf(p.finish(result), {}), ContainsSubstring("attention"));
  checkAgreement(p, result);
}

TEST_CASE("a narrow precision multiplies in bf16, where no position is decoded alone") {
  auto [length, features, valueFeatures, width] =
      GENERATE(table<int64_t, int64_t, int64_t, int64_t>(
          {{35, 5, 80, 1000}, {128, 64, 64, 1000}, {301, 49, 7, 150}}));
  CAPTURE(length, features, valueFeatures, width);
  Program p(
      {{'b', 1}, {'h', 2}, {'q', length}, {'k', length}, {'d', features}, {'e', valueFeatures}});
  auto q = p.input("bqhd"), k = p.input("bkhd"), v = p.input("bkhe");
  auto scores = p.map("bhqk", {p.contract("bhqk", "d", q, k)}, window(0, width, lowest, true));
  std::string text = p.finish(p.contract("bqhe", "k", p.softmax(scores), v));
  CompileOptions options{.targetCpu = "emulate:znver4",
                         .precision = GENERATE(Precision::BF16, Precision::Int8)};
  CHECK_THAT(plansOf(text, options), ContainsSubstring("attention in bf16"));
  for (const char *cpu : {"emulate:znver4", ""}) {
    options.targetCpu = cpu;
    requireSameAsPlain(text, options, {1}, {.relative = 0, .ofLargest = 1e-2});
  }
  GroupedAttention decoder(1, 301, "qk");
  CHECK_THAT(plansOf(decoder.p.finish(decoder.mix(decoder.p.softmax(decoder.products))), options),
             !ContainsSubstring("bf16"));
}

TEST_CASE("attention skips the keys that a window hides") {
  auto [queries, width, hidden, isAdded] = GENERATE(table<int64_t, int64_t, std::string, bool>(
      {{1, 140, minusInfinity, true}, {200, 1000, lowest, true}, {301, 37, minusInfinity, false}}));
  CAPTURE(queries, width, hidden, isAdded);
  GroupedAttention a(queries, 301, "qk");
  auto result = a.attend(window(301 - queries, width, hidden, isAdded));
  CHECK_THAT(plansOf(a.p.finish(result), {}),
             ContainsSubstring("skipping hidden keys, with the keys split among threads"));
  checkAgreement(a.p, result);
}

TEST_CASE("a query that sees no key gets what the model's own arithmetic gives") {
  auto [hidden, isGuarded] = GENERATE(
      table<std::string, bool>({{lowest, false}, {minusInfinity, false}, {minusInfinity, true}}));
  CAPTURE(hidden, isGuarded);
  GroupedAttention a(160, 150, "");
  auto weights = a.p.softmax(a.p.map("hgqk", {a.products}, window(-10, 1000, hidden, false)));
  if (isGuarded)
    weights = a.p.map("hgqk", {weights}, R"(%isNan = arith.cmpf uno, %a, %a : f32
      %none = arith.constant 0.0 : f32
      %r = arith.select %isNan, %none, %a : f32)");
  std::string text = a.p.finish(a.mix(weights));
  CHECK_THAT(plansOf(text, {}), ContainsSubstring("skipping hidden keys"));
  requireSameAsPlain(text);
  double first = Model(text).call(inputsOf(a.p))[0].number(0);
  CHECK(std::isnan(first) == (hidden == minusInfinity && !isGuarded));
  CHECK((first == 0) == isGuarded);
}

TEST_CASE("scores may rise or fall steeply from one chunk of keys to the next") {
  int64_t queries = GENERATE(1, 9);
  GroupedAttention a(queries, 400, "qk");
  checkAgreement(a.p,
                 a.attend(llvm::formatv(R"(%k = linalg.index 3 : index
    %place = arith.index_cast %k : index to i32
    %real = arith.sitofp %place : i32 to f32
    %slope = arith.constant {0} : f32
    %bias = arith.mulf %real, %slope : f32
    %r = arith.addf %a, %bias : f32)",
                                        queries == 1 ? "0.125" : "-1.5")),
                 {""});
}

TEST_CASE("a position has the same bits when it is decoded as in a prompt") {
  constexpr int64_t length = 290, width = 200;
  GroupedAttention prompt(length, length, ""), step(1, length, "");
  std::string whole = prompt.p.finish(prompt.attend(window(0, width, minusInfinity, false)));
  std::string last = step.p.finish(step.attend(window(length - 1, width, minusInfinity, false)));
  Tensors inputs = inputsOf(prompt.p), own = inputsOf(step.p);
  int64_t row = own[0].elementCount();
  for (int64_t i = 0; i < row; ++i)
    own[0].setNumber(i, inputs[0].number((length - 1) * row + i));
  for (const std::string &cpu : runnableCpus()) {
    Tensor all = Model(whole, {.targetCpu = cpu}).call(inputs)[0];
    Tensor alone = Model(last, {.targetCpu = cpu}).call(own)[0];
    CHECK((all.bytes().take_back(alone.bytes().size()) == alone.bytes()));
  }
}

TEST_CASE("neither the scores nor their mask are stored") {
  constexpr int64_t length = 2048;
  Program p({{'q', length}, {'k', length}, {'d', 8}}, "qk");
  auto q = p.input("qd"), k = p.input("kd");
  auto mask = p.map("qk", {p.input("q"), p.input("k")}, R"(%isSeen = arith.cmpf oge, %a, %b : f32
    %none = arith.constant 0.0 : f32
    %hidden = arith.constant -3.0e38 : f32
    %r = arith.select %isSeen, %none, %hidden : f32)");
  auto scores = p.map("qk", {p.contract("qk", "d", q, k), mask}, "%r = arith.addf %a, %b : f32");
  Model model(p.finish(p.contract("qd", "k", p.softmax(scores), p.input("kd"))));
  REQUIRE(mlcSessionSetThreads(model.session(), 2) == MLC_OK);
  model.call(inputsOf(p));
  CHECK(model.stat(MLC_STAT_ARENA_BYTES) < length * length / 4);
}

TEST_CASE("attention whose weights are needed too is a chain of dense links") {
  GroupedAttention a(41, 45, "qk");
  auto weights = a.p.softmax(a.products);
  auto squares = a.p.reduce("hgq", "k", {weights},
                            "%p = arith.mulf %a, %a : f32\n%r = arith.addf %s, %p : f32");
  auto result = a.p.map("qhgd", {a.mix(weights), squares}, "%r = arith.addf %a, %b : f32");
  CHECK_THAT(plansOf(a.p.finish(result), {}), !ContainsSubstring("attention"));
  checkAgreement(a.p, result);
}
