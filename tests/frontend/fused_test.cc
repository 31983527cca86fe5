// ONNX Runtime's attention and norms. Results with many digits are those of ONNX Runtime 1.32. The
// others are means of the values that a query of 0 sees.
#include "tests/frontend/files.h"
#include "tests/frontend/operator_check.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("ONNX Runtime's norms give their statistics and their sum") {
  const Named inputs{"x=1x2x3xf32=1,2,4,0,-1,3", "s=2x3xf32=1,0,1,2,2,0", "g=3xf32=1,2,3",
                     "b=3xf32=0.5,0,-1"};
  const char *sum = "t=1x2x3xf32=2.5,2,4,2.5,1,2";
  expect(21, "y, m, i, t = com.microsoft.SkipLayerNormalization<epsilon = 0.5>(x, s, g, g, b)",
         inputs,
         {"y=1x2x3xf32=0.6984887,0.4924434,6.165869,1.707107,0.2322328,3.53033",
          "m=1x2x1xf32=2.833333,1.833333", "i=1x2x1xf32=0.904534,1.06066", sum});
  expect(21, "y, m, i, t = com.microsoft.SkipSimplifiedLayerNormalization(x, s, g, b)", inputs,
         {"y=1x2x3xf32=0.8451542,1.352247,4.05674,1.290994,1.032796,3.098387", "m=1x2x1xf32=0",
          "i=1x2x1xf32=0.3380617,0.5163978", sum});
  expect(14, "y, i = SimplifiedLayerNormalization<axis = 1>(x, s)", inputs,
         {"y=1x2x3xf32=0.4399409,0,1.759764,0,-0.8798819,0", "i=1x1x1xf32=0.4399409"});
  // The sum is past the range of float16.
  expect(21, "y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, g)",
         {"x=1x2xf16=60000", "g=2xf16=1,2"}, {"y=1x2xf16=1,2"});
}

TEST_CASE("rotary embeddings pair halves or neighbours") {
  // Position 1 turns the first pair by a quarter, and position 2 the second by a half.
  auto check = [](const std::string &node, Named inputs, const std::string &result) {
    inputs.insert(inputs.end(), {"c=3x2xf32=1,1,0,1,1,-1", "s=3x2xf32=0,0,1,0,0,0"});
    expect(23, "y = " + node, inputs, {"y=" + result});
  };
  const char *x = "x=1x2x4xf32=1,2,3,4,5,6,7,8";
  const char *backwards = "p=1x2xi64=2,1";
  check("com.microsoft.RotaryEmbedding(x, p, c, s)", {x, "p=1xi64=1"},
        "1x2x4xf32=-3,2,1,4,5,-6,7,-8");
  check("com.microsoft.RotaryEmbedding<interleaved = 1>(x, p, c, s)", {x, backwards},
        "1x2x4xf32=1,2,-3,-4,-6,5,7,8");
  check("RotaryEmbedding<num_heads = 1>(x, c, s, p)", {x, backwards},
        "1x2x4xf32=1,-2,3,-4,-7,6,5,8");
  check("com.microsoft.RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 2>(x, p, c, s)",
        {"x=1x2x1x4xf32=1,2,3,4,5,6,7,8", "p=1x1xi64=1"}, "1x2x1x4xf32=-2,1,3,4,-6,5,7,8");
  for (const char *positions : {"p=1xi64=2", "p=1xi64=-1", "p=1x2xi64=0,3", "p=1x2xi64=0,-1"})
    CHECK_THAT(callError(21, "y = com.microsoft.RotaryEmbedding(x, p, c, c)",
                         {x, positions, "c=3x2xf32=1"}),
               ContainsSubstring("has 3 positions") || ContainsSubstring("out of range"));
}

TEST_CASE("MultiHeadAttention has biases and a past") {
  expect(21,
         "y, pk, pv = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>"
         "(q, k, k, b, , a, p, p)",
         {"q=1x2x4xf32=1,0,2,-1,0,1,1,1", "k=1x2x4xf32=1,2,0,1,-1,0,1,3",
          "b=12xf32=0,1,0,0,1,0,0,0,0,0,1,2", "a=1x1x2x3xf32=0,1,2,2,0,0", "p=1x2x1x2xf32=1,1,2,0"},
         {"y=1x2x4xf32=1,1.917905,1.926595,0.2202131,0.9586023,1.329501,1.958895,1.83783",
          "pk=1x2x3x2xf32=1,1,2,2,0,0,2,0,0,1,1,3", "pv=1x2x3x2xf32=1,1,1,2,-1,0,2,0,1,3,2,5"});
}

TEST_CASE("the last causal query of MultiHeadAttention sees every key") {
  expect(21, "y = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>(q, v, v)",
         {"q=1x2x1xf32=0", "v=1x4x1xf32=0,2,4,6"}, {"y=1x2x1xf32=0,3"});
}

TEST_CASE("MultiHeadAttention takes every form of padding mask") {
  auto check = [](const std::string &mask, const std::string &result) {
    for (const char *values : {"v=2x3x1xf32=2,4,9,2,4,9", "v=2x1x3x1xf32=2,4,9,2,4,9"})
      expect(21, "y = com.microsoft.MultiHeadAttention<num_heads = 1>(q, v, v, , m)",
             {"q=2x2x1xf32=0", values, "m=" + mask}, {"y=2x2x1xf32=" + result});
  };
  // A row that is all padding weighs every key.
  check("2xi32=2,0", "3,3,5,5");
  check("8xi32=1,2,0,2,4,0,3,6", "2,2,3,3");
  check("2x3xi32=0,1,1,1,0,0", "6.5,6.5,2,2");
  check("2x2x3xi32=1,0,0,0,1,0,0,0,1,1,1,0", "2,4,9,3");
}

std::string grouped(const std::string &attributes, const std::string &inputs) {
  return "y, pk, pv = com.microsoft.GroupQueryAttention<kv_num_heads = 1, " + attributes + ">(" +
         inputs + ")";
}

TEST_CASE("GroupQueryAttention has a cap, a bias and sinks") {
  expect(21,
         grouped("num_heads = 2, softcap = 2.0, scale = 0.5", "q, k, k, p, p, l, t, , , , a, h"),
         {"q=1x1x16xf32=1,0,2,-1,0,1,1,1,0,0,1,0,-2,0,1,0", "k=1x1x8xf32=1,2,0,1,-1,0,1,3",
          "p=1x1x1x8xf32=0,1,1,0,2,0,0,-1", "l=1xi32=1", "t=i32=2", "a=1x1x1x2xf32=1,0",
          "h=2xf32=0,2"},
         {"y=1x1x16xf32=0.457621,1.357852,0.4426105,0.457621,0.4276001,0,0.457621,0.9302524,"
          "0.3040701,0.6732882,0.06514804,0.3040701,-0.173774,0,0.3040701,0.8470621",
          "pv=1x1x2x8xf32=0,1,1,0,2,0,0,-1,1,2,0,1,-1,0,1,3"});
}

TEST_CASE("a prompt of GroupQueryAttention may end in padding") {
  auto check = [](const std::string &attribute, const std::string &result) {
    expect(21, grouped("num_heads = 1, " + attribute, "q, v, v, , , l, t"),
           {"q=2x3x1xf32=0", "v=2x3x1xf32=2,4,9,2,4,9", "l=2xi32=2,1", "t=1xi32=3"},
           {"y=2x3x1xf32=" + result, "pv=2x1x3x1xf32=2,4,9,2,4,9"});
  };
  check("causal = 1", "2,3,5,2,3,3");
  check("causal = 0", "5,5,5,3,3,3");
  check("local_window_size = 2", "2,3,6.5,2,3,3");
  check("smooth_softmax = 1", "1,2,3.75,1,2,2");
}

TEST_CASE("GroupQueryAttention turns the keys of a packed input by their positions") {
  // Position 1 is a quarter of a turn, and position 2 a half.
  auto check = [](const std::string &positions, const std::string &key) {
    expect(21, grouped("num_heads = 1, do_rotary = 1", "x, , , p, p, l, t, c, s" + positions),
           {"x=1x1x9xf32=0,0,0,1,2,3,4,6,8", "p=1x1x1x3xf32=0", "l=1xi32=1", "t=i32=2",
            "c=3x1xf32=1,0,-1", "s=3x1xf32=0,1,0", "i=1x1xi64=2"},
           {"y=1x1x3xf32=2,3,4", "pk=1x1x2x3xf32=0,0,0," + key});
  };
  check("", "-2,1,3");
  check(", i", "-1,-2,3");
}

TEST_CASE("a past of a fixed length is a buffer in which rows differ") {
  Model model(importText(21, "(float[2,1,1] q, float[2,1,1] v, float[2,1,4,1] p, int32[2] l, "
                             "int32 t) => (float[] y, float[] pv) {" +
                                 grouped("num_heads = 1", "q, v, v, p, p, l, t") + "}"));
  auto inputs = [](const char *lasts, const char *total) {
    return tensors({"2x1x1xf32=0", "2x1x1xf32=9,6", "2x1x4x1xf32=2,4,7,3,2,4,7,3", lasts, total});
  };
  requireClose(model.call(inputs("2xi32=2,1", "i32=3")),
               tensors({"2x1x1xf32=5,4", "2x1x4x1xf32=2,4,9,0,2,6,0,0"}));
  requireClose(model.call(inputs("2xi32=4,0", "i32=5")),
               tensors({"2x1x1xf32=5,6", "2x1x5x1xf32=2,4,7,3,9,6,0,0,0,0"}));
  CHECK_THAT(model.failureOf(inputs("2xi32=5,0", "i32=6")), ContainsSubstring("does not suit"));
}

TEST_CASE("a past of an open length grows in place, and has a fixed head size") {
  std::string text =
      importText(21, "(float[1,S,64] x, float[1,1,P,D] k, float[1,1,P,D] v, int32[1] l, int32 t, "
                     "float[9,8] c, float[9,8] s) => (float[] y, float[] pk, float[] pv) {" +
                         grouped("num_heads = 2, do_rotary = 1", "x, , , k, v, l, t, c, s") + "}");
  CHECK_THAT(text, !ContainsSubstring("tensor<1x1x?x?xf32> {"));
  CompileOptions options;
  options.states = {{.output = "pk", .input = "k"}, {.output = "pv", .input = "v"}};
  CHECK(llvm::StringRef(emit(text, "prepare", options)).count("mlc.grow") == 2);

  Model stateful(text, options);
  Model reference(text, plain);
  Tensor cos = seeded(io::f32Type, {9, 8}, 1), sin = seeded(io::f32Type, {9, 8}, 2);
  Tensors last{{}, seeded(io::f32Type, {1, 1, 0, 16}, 0), seeded(io::f32Type, {1, 1, 0, 16}, 0)};
  int64_t total = 0;
  for (int64_t count : {5, 1, 3}) {
    total += count;
    Tensor x = seeded(io::f32Type, {1, count, 64}, total);
    Tensor lasts = tensor("1xi32=" + std::to_string(total - 1));
    Tensor length = tensor("i32=" + std::to_string(total));
    last = reference.call({x, last[1], last[2], lasts, length, cos, sin});
    requireClose(stateful.call({x, lasts, length, cos, sin}), {last[0]});
  }
}

TEST_CASE("fused attention says what it cannot do") {
  auto failure = [](const char *lasts, const char *total) {
    return callError(21, grouped("num_heads = 1", "q, q, q, p, p, l, t"),
                     {"q=2x1x1xf32=0", "p=2x1x4x1xf32=0", lasts, total});
  };
  CHECK_THAT(failure("l=2xi32=2,2", "t=i32=3"), ContainsSubstring("needs a fixed shape"));
  CHECK_THAT(failure("l=2xi32=4,2", "t=i32=5"), ContainsSubstring("has 3 of 5 tokens"));
  CHECK_THAT(failure("l=2xi32=4,5", "t=i32=5"), ContainsSubstring("from 4 to 5, are out of range"));
  CHECK_THAT(failure("l=2xi32=4,-1", "t=i32=5"), ContainsSubstring("are out of range"));

  auto error = [](const std::string &node) {
    return importError(21, "(float[1,1,2] q, int32[1] l) => (float[] y) {" + node + "}");
  };
  auto refusal = [&](const std::string &attribute, const std::string &more = "") {
    return error(grouped("num_heads = 1" + attribute, "q, q, q, , , l, l" + more));
  };
  CHECK_THAT(refusal("", ", , , , , , q"), ContainsSubstring("its input k_scale is not supported"));
  CHECK_THAT(refusal(", k_quant_type = \"PER_TENSOR\""), ContainsSubstring("a quantised cache"));
  CHECK_THAT(refusal(", sliding_window_cache = 1"), ContainsSubstring("is not supported"));
  CHECK_THAT(refusal(", do_rotary = 1"), ContainsSubstring("needs cos_cache"));
  CHECK_THAT(error(grouped("num_heads = 0", "q, q, q, , , l, l")),
             ContainsSubstring("its num_heads is out of range"));
  CHECK_THAT(error("y = com.microsoft.MultiHeadAttention<num_heads = 1>(q)"),
             ContainsSubstring("not packed"));
}

} // namespace
} // namespace mlc::test
