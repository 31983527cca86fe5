// The Attention operator. Queries of 0 weigh alike every key that they see, so most of these
// results are means of the values.
#include "tests/frontend/files.h"
#include "tests/frontend/operator_check.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr const char *kQueries = "q=1x1x2x1xf32=0";
constexpr const char *kValues = "v=1x1x2x1xf32=2,4";

TEST_CASE("a query whose keys are all masked gives 0") {
  int opset = GENERATE(23, 24);
  for (const char *mask : {"m=2x2xi1=0,0,1,1", "m=1x1x2x2xf32=-inf,-inf,5,5"})
    expect(opset, "y, , , p = Attention<qk_matmul_output_mode = 3>(q, v, v, m)",
           {kQueries, kValues, mask}, {"y=1x1x2x1xf32=0,3", "p=1x1x2x2xf32=0,0,0.5,0.5"});
  // Left padding hides the only key that causality leaves to the first query.
  expect(opset, "y = Attention<is_causal = 1, softcap = 2.0>(q, v, v, m)",
         {kQueries, kValues, "m=2xi1=0,1"}, {"y=1x1x2x1xf32=0,4"});
  expect(opset, "y = Attention(q, v, v, m)",
         {"q=1x1x2x1xf16=0", "v=1x1x2x1xf16=2,4", "m=2x2xf16=-inf,-inf,-inf,0"},
         {"y=1x1x2x1xf16=0,4"});
}

TEST_CASE("only the mask makes a row of attention 0") {
  expect(23, "y = Attention(q, v, v, m)", {"q=1x1x2x1xf32=nan", kValues, "m=2x2xi1=0,0,1,1"},
         {"y=1x1x2x1xf32=0,nan"});
  expect(23, "y = Attention(q, v, v, m)", {kQueries, kValues, "m=2x2xf32=-3.4028235e38"},
         {"y=1x1x2x1xf32=3"});
}

TEST_CASE("a causal query sees the keys up to its own position") {
  expect(23, "y = Attention<is_causal = 1>(q, v, v)", {kQueries, "v=1x1x3x1xf32=2,4,9"},
         {"y=1x1x2x1xf32=2,3"});
  expect(23, "y, k, w = Attention<is_causal = 1>(q, v, v, , p, p)",
         {kQueries, kValues, "p=1x1x1x1xf32=6"},
         {"y=1x1x2x1xf32=4,4", "k=1x1x3x1xf32=6,2,4", "w=1x1x3x1xf32=6,2,4"});
  const Named padded{"q=3x1x2x1xf32=0", "v=3x1x4x1xf32=2,4,9,99,2,4,9,99,2,4,9,99",
                     "n=3xi64=3,1,0"};
  expect(24, "y = Attention<is_causal = 1>(q, v, v, , , , n)", padded,
         {"y=3x1x2x1xf32=3,5,0,2,0,0"});
  expect(24, "y = Attention(q, v, v, , , , n)", padded, {"y=3x1x2x1xf32=5,5,2,2,0,0"});
}

TEST_CASE("a mask for one key is broadcast in opset 23, and padded in 24") {
  const Named inputs{kQueries, kValues, "m=2x1xi1=0,1"};
  expect(23, "y = Attention(q, v, v, m)", inputs, {"y=1x1x2x1xf32=0,3"});
  expect(24, "y = Attention(q, v, v, m)", inputs, {"y=1x1x2x1xf32=0,2"});
}

TEST_CASE("heads of queries share keys, and may lie side by side") {
  const char *mask = "m=1x4x1x2xi1=1,0,0,0,0,1,1,1";
  expect(23, "y = Attention(q, v, v, m)", {"q=1x4x1x1xf32=0", "v=1x2x2x1xf32=2,4,10,20", mask},
         {"y=1x4x1x1xf32=2,0,20,15"});
  expect(23, "y = Attention<q_num_heads = 4, kv_num_heads = 2>(q, v, v, m)",
         {"q=1x1x4xf32=0", "v=1x2x2xf32=2,10,4,20", mask}, {"y=1x1x4xf32=2,0,20,15"});
}

TEST_CASE("attention shows its scores after each step") {
  auto shows = [](const std::string &mode, const std::string &scores) {
    expect(23,
           "y, , , s = Attention<scale = 0.5, softcap = 2.0, softmax_precision = 11, "
           "qk_matmul_output_mode = " +
               mode + ">(q, v, v, m)",
           {"q=1x1x1x1xf32=2", kValues, "m=2xf32=1,-inf"},
           {"y=1x1x1x1xf32=2", "s=1x1x1x2xf32=" + scores});
  };
  shows("0", "2,4");
  shows("1", "1.523188,1.928055");
  shows("2", "2.523188,-inf");
  shows("3", "1,0");
}

TEST_CASE("tuned attention gives 0 for left padding") {
  std::string text = importText(23, R"((float[B,4,S,16] q, float[B,2,S,16] k, int64[B] padding)
      => (float[] y) <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[3] axes = {1, 2, 3}> {
    shape = Shape(q)
    length = Gather(shape, two)
    positions = Range(zero, length, one)
    first = Unsqueeze(padding, axes)
    mask = Greater(positions, first)
    y = Attention<is_causal = 1>(q, k, k, mask)
  })");
  Tensors inputs{seeded(io::f32Type, {2, 4, 19, 16}, 1), seeded(io::f32Type, {2, 2, 19, 16}, 2),
                 tensor("2xi64=3,-1")};
  Tensors tuned = Model(text).call(inputs);
  requireClose(tuned, Model(text, plain).call(inputs));
  for (auto [i, element] : llvm::enumerate(tuned[0].elements<float>().take_front(size_t{19} * 16)))
    REQUIRE((element == 0) == (i / 16 <= 3));
}

TEST_CASE("attention refuses inputs that do not fit together") {
  CHECK_THAT(callError(23, "y = Attention(q, k, k)", {"q=1x3x1x1xf32=0", "k=1x2x1x1xf32=0"}),
             ContainsSubstring("cannot share"));
  CHECK_THAT(callError(24, "y = Attention(q, v, v, m)", {kQueries, kValues, "m=3xi1=1"}),
             ContainsSubstring("its mask is for"));
  CHECK_THAT(callError(24, "y = Attention(q, v, v, , , , n)", {kQueries, kValues, "n=1xi64=3"}),
             ContainsSubstring("nonpad_kv_seqlen is out of range"));
  CHECK_THAT(importError(23, "(float[1,1,1,1] q) => (float[] y) { y = Attention(q, q, q, , q) }"),
             ContainsSubstring("only one of past_key and past_value"));
  CHECK_THAT(importError(23, "(float[1,1,2] q) => (float[] y) { y = Attention(q, q, q) }"),
             ContainsSubstring("'q_num_heads' is missing"));
}

} // namespace
} // namespace mlc::test
