// Sorts, scans, scatters and suppression: their kernels against their plain loops.
#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <numeric>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::formatv;

// Requires that the tuned path, on one thread and on three, gives `expected`.
void requireEverywhere(const std::string &text, const Tensors &inputs, const Tensors &expected) {
  for (Model &model : compileBothWays(text, {})) {
    for (int threads : {1, 3}) {
      REQUIRE(mlcSessionSetThreads(model.session(), threads) == MLC_OK);
      requireClose(model.call(inputs), expected);
    }
  }
}

void requireSameAsPlainOn(const std::string &text, const Tensors &inputs) {
  requireEverywhere(text, inputs, Model(text, plain).call(inputs));
}

TEST_CASE("TopK is stable, and takes NaN for the largest") {
  auto [length, k] = GENERATE(
      table<int64_t, int64_t>({{1, 1}, {37, 37}, {5000, 7}, {20001, 20001}, {20001, 9000}}));
  bool isOpen = k % 2;
  CAPTURE(length, k);
  std::string text = importText(
      21, formatv("(float[{0}] x) => (int64[] i) <int64[1] k = {{{1}}> {{ y, i = TopK(x, k) }",
                  isOpen ? "N" : std::to_string(length), k)
              .str());
  // The first half rises, which keeps a top-k's list full. The rest has many ties.
  Tensor x = seeded(io::f32Type, {length}, 1);
  for (int64_t i = 0; i < length; ++i)
    x.setNumber(i, i % 2003 == 30   ? NAN
                   : i < length / 2 ? static_cast<double>(i) / 100
                                    : std::round(x.number(i) * 120));
  std::vector<int64_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) {
    return std::isnan(x.number(i)) ? INFINITY : x.number(i);
  });
  Tensor expected = seeded(io::i64Type, {k}, 0);
  std::copy_n(order.begin(), k, expected.elements<int64_t>().begin());
  requireEverywhere(text, {x}, {expected});
  requireClose(Model(text, plain).call({x}), {expected});
}

TEST_CASE("each routine's kernel gives what its plain loops give") {
  auto [kernel, graph] = GENERATE(table<std::string, std::string>({
      {"top-k", "(float16[N,90,3] x) => (float16[] y, int64[] i) <int64[1] k = {4}> { y, i = "
                "TopK<axis = 1, largest = 0>(x, k) }"},
      {"sort", "(int32[N,2] x) => (int32[] y, int64[] f, int64[] i, int64[] c) { y, f, i, c = "
               "Unique<axis = 0, sorted = 0>(x) }"},
      {"scan",
       "(float[N,40,37] x) => (float[] y) <int64 a = {1}> { y = CumSum<reverse = 1>(x, a) }"},
      {"scan",
       "(int64[40,N] x) => (int64[] y) <int64 a = {1}> { y = CumSum<exclusive = 1>(x, a) }"},
      {"scan", "(float[9,N] x) => (float[] y) <int64 a = {0}> { y = CumSum(x, a) }"},
      {"scatter",
       R"((float[8,N] x, int64[300,N] i, float[300,N] u) => (float[] y) { y = ScatterElements<reduction = "add">(x, i, u) })"},
      {"scatter", "(float[N,8] x, int64[N,50] i, float[N,50] u) => (float[] y) { y = "
                  "ScatterElements<axis = 1>(x, i, u) }"},
      {"scatter of rows", "(float[8,9,3,N] x, int64[700,2] i, float[700,3,N] u) => (float[] y) { y "
                          "= ScatterND(x, i, u) }"},
      {"suppress",
       R"((float[2,N,4] b, float[2,5,N] s) => (int64[] y) <int64 most = {40}, float overlap = {0.6}, float least = {-0.5}>
          { y = NonMaxSuppression(b, s, most, overlap, least) })"},
  }));
  CAPTURE(graph);
  std::string text = importText(21, graph);
  CHECK_THAT(kernelsOf(text, {}), ContainsSubstring(kernel));
  requireSameAsPlain(text, {}, {0, 1, 150});
}

TEST_CASE("a scatter gathers its own values") {
  std::string text =
      importText(21, R"((float[8,64] x, int64[900] from, int64[900,1] to) => (float[] y)
      <int64[2] shape = {900, 64}> {
    rows = Gather(x, from)
    places = Expand(to, shape)
    y = ScatterElements<reduction = "add">(x, places, rows) })");
  CHECK_THAT(emit(text, "bufferize"), !ContainsSubstring("memref<900x64x"));
  Model model(text);
  Tensors inputs = model.seededInputs(1);
  requireSameAsPlainOn(text, inputs);
  for (int which : {1, 2}) {
    Tensors wrong = model.seededInputs(1);
    wrong[which].setInteger(800, 8);
    CHECK_THAT(model.failureOf(wrong), ContainsSubstring("out of range"));
  }
}

TEST_CASE("routines of constants are folded") {
  std::string text = importText(
      21, R"(() => (float[] y) <int64 a = {0}, float s = {0}, float e = {100}, float d = {1}> {
    x = Range(s, e, d)
    y = CumSum(x, a) })");
  CHECK_THAT(emit(text, "simplify"), !ContainsSubstring("routine."));
  CHECK(Model(text).call({})[0].number(99) == 4950);
}

} // namespace
} // namespace mlc::test
