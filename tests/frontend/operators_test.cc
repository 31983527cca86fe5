// Each family of operators, with the corners that ONNX's own tests leave out.
#include "tests/frontend/files.h"
#include "tests/frontend/operator_check.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr const char *kMatrix = "x=2x3xf32=1,2,3,4,5,6";
constexpr const char *kImage = "x=1x1x3x3xf32=1,2,3,4,5,6,7,8,9";

TEST_CASE("arithmetic") {
  expect(14, "y = Sub(a, b)", {"a=2x1xf32=10,20", "b=3xf32=1,2,3"}, {"y=2x3xf32=9,8,7,19,18,17"});
  expect(14, "y = Add(a, b)", {"a=0x3xf32=", "b=1x3xf32=1"}, {"y=0x3xf32="});
  expect(6, "y = Add<broadcast = 1, axis = 0>(x, b)", {kMatrix, "b=2xf32=10,20"},
         {"y=2x3xf32=11,12,13,24,25,26"});
  expect(14, "q = Div(a, b) r = Mod(a, b) t = Mod<fmod = 1>(a, b)",
         {"a=3xi32=-7,7,-2147483648", "b=3xi32=2,-2,-1"},
         {"q=3xi32=-3,-3,-2147483648", "r=3xi32=1,-1,0", "t=3xi32=-1,1,0"});
  expect(14, "y = Mod<fmod = 1>(a, b)", {"a=2xf32=5,-5", "b=f32=3"}, {"y=2xf32=2,-2"});
  expect(14, "y = Less(a, b) z = Div(a, b)", {"a=2xui8=200,1", "b=ui8=100"},
         {"y=2xi1=0,1", "z=2xui8=2,0"});
  expect(15, "y = Pow(a, b)", {"a=4xi64=3,2,-1,0", "b=4xi64=39,-1,-3,64"},
         {"y=4xi64=4052555153018976267,0,-1,0"});
  expect(11, R"(y = BitShift<direction = "LEFT">(a, b))", {"a=2xui8=3", "b=2xui8=7,8"},
         {"y=2xui8=128,0"});
  expect(13, "y = Max(a, b) z = Clip(a, , b)", {"a=3xf32=nan,1,3", "b=f32=2"},
         {"y=3xf32=nan,2,3", "z=3xf32=nan,1,2"});
  expect(13, "y = Cast<to = 9>(x) z = Cast<to = 3>(x) w = Cast<to = 16>(x)",
         {"x=3xf16=0,-2.75,0.5"}, {"y=3xi1=0,1,1", "z=3xi8=0,-2,0", "w=3xbf16=0,-2.75,0.5"});
  CHECK_THAT(callError(14, "y = Div(a, b)", {"a=1xi32=1", "b=1xi32=0"}, "int32[] y"),
             ContainsSubstring("division by zero"));
  CHECK_THAT(callError(14, "y = Add(a, b)", {"a=2xf32=1", "b=3xf32=1"}),
             ContainsSubstring("do not broadcast"));
}

TEST_CASE("activations") {
  expect(20, "r = Relu(x) s = Sigmoid(x) p = Softplus(x) g = Gelu(x)", {"x=4xf32=-200,1,200,nan"},
         {"r=4xf32=0,1,200,nan", "s=4xf32=0,0.731059,1,nan", "p=4xf32=0,1.313262,200,nan",
          "g=4xf32=0,0.841345,200,nan"});
  expect(14, "y = Selu<alpha = 2.0, gamma = 3.0>(x) z = HardSigmoid(x)", {"x=2xf32=-1,4"},
         {"y=2xf32=-3.792723,12", "z=2xf32=0.3,1"});
  expect(6, "y = PRelu(x, s)", {"x=1x2x2xf32=-1", "s=2xf32=2,3"}, {"y=1x2x2xf32=-2,-2,-3,-3"});
  expect(16, "y = PRelu(x, s)", {"x=1x2x2xf32=-1", "s=2xf32=2,3"}, {"y=1x2x2xf32=-2,-3,-2,-3"});
}

TEST_CASE("shapes") {
  expect(14, "y = Reshape(x, s)", {kMatrix, "s=3xi64=0,1,-1"}, {"y=2x1x3xf32=1,2,3,4,5,6"});
  expect(14, "y = Reshape<allowzero = 1>(x, s)", {"x=0x3xf32=", "s=2xi64=3,0"}, {"y=3x0xf32="});
  expect(13, "y = Squeeze(x) z = Unsqueeze(y, a)", {"x=1x2x1xf32=1,2", "a=2xi64=-1,1"},
         {"y=2xf32=1,2", "z=2x1x1xf32=1,2"});
  expect(13, "t = Transpose(x) y = Flatten<axis = 0>(t)", {kMatrix}, {"y=1x6xf32=1,4,2,5,3,6"});
  expect(13, "y = Expand(x, s) z = Tile(x, s)", {"x=2x1xi32=1,2", "s=2xi64=1,2"},
         {"y=2x2xi32=1,1,2,2", "z=2x2xi32=1,1,2,2"});
  expect(18, "a, b = Split<axis = 1, num_outputs = 2>(x) y = Concat<axis = -1>(b, a)", {kMatrix},
         {"y=2x3xf32=3,1,2,6,4,5"});
  expect(13, "a, b = Split(x, s)", {"x=0xf32=", "s=2xi64=0"}, {"a=0xf32=", "b=0xf32="});
  expect(13, "y = DepthToSpace<blocksize = 2>(x) z = SpaceToDepth<blocksize = 2>(y)",
         {"x=1x4x1x2xf32=1,2,3,4,5,6,7,8"},
         {"y=1x1x2x4xf32=1,3,2,4,5,7,6,8", "z=1x4x1x2xf32=1,2,3,4,5,6,7,8"});
  // The product of these wraps around to 6.
  CHECK_THAT(callError(14, "y = Reshape(x, s)", {kMatrix, "s=2xi64=10,7378697629483820647"}),
             ContainsSubstring("past the limit"));
  CHECK_THAT(callError(14, "y = Reshape(x, s)", {kMatrix, "s=2xi64=4,-1"}),
             ContainsSubstring("sizes disagree"));
}

TEST_CASE("sizes from data do not wrap around") {
  CHECK_THAT(callError(13, "y = Tile(x, r)", {"x=4xf32=1", "r=1xi64=4611686018427387905"}),
             ContainsSubstring("a size is out of range"));
  CHECK_THAT(callError(13, "y = Tile(x, r)", {"x=32xf32=1", "r=1xi64=576460752303423489"}),
             ContainsSubstring("past the limit"));
  CHECK_THAT(
      callError(13, "c = ConstantOfShape(s) y = Flatten<axis = 0>(c)", {"s=2xi64=4294967296"}),
      ContainsSubstring("past the limit"));
  CHECK_THAT(callError(13, "y = Range(a, b, c)",
                       {"a=i64=-9000000000000000000", "b=i64=9000000000000000000", "c=i64=1"},
                       "int64[] y"),
             ContainsSubstring("out of range"));
  CHECK_THAT(callError(13, R"(y = Pad<mode = "edge">(x, p))",
                       {"x=3xf32=1", "p=2xi64=9223372036854775807"}),
             ContainsSubstring("a pad is out of range"));
}

TEST_CASE("indexing") {
  expect(13, "y = Slice(x, s, e, a, t)",
         {kMatrix, "s=1xi64=9223372036854775807", "e=1xi64=-9223372036854775808", "a=1xi64=-1",
          "t=1xi64=-2"},
         {"y=2x2xf32=3,1,6,4"});
  expect(9, "y = Slice<starts = [5], ends = [9]>(x)", {kMatrix}, {"y=0x3xf32="});
  expect(13, "y = Pad(x, p, v)", {kMatrix, "p=4xi64=0,-1,-1,2", "v=f32=9"}, {"y=1x4xf32=2,3,9,9"});
  expect(19, R"(y = Pad<mode = "reflect">(x, p) z = Pad<mode = "wrap">(x, p))",
         {"x=3xf32=1,2,3", "p=2xi64=4,1"}, {"y=8xf32=1,2,3,2,1,2,3,2", "z=8xf32=3,1,2,3,1,2,3,1"});
  expect(13,
         "y = Gather<axis = 1>(x, i) z = GatherElements<axis = 1>(x, i) w = GatherND<batch_dims = "
         "1>(x, i)",
         {kMatrix, "i=2x1xi64=-1,0"}, {"y=2x2x1xf32=3,1,6,4", "z=2x1xf32=3,4", "w=2xf32=3,4"});
  expect(18, R"(y = ScatterND<reduction = "add">(x, i, u))",
         {kMatrix, "i=2x1xi64=1,-1", "u=2x3xf32=10"}, {"y=2x3xf32=1,2,3,24,25,26"});
  expect(14, "y = Trilu<upper = 0>(x, k)", {kMatrix, "k=i64=1"}, {"y=2x3xf32=1,2,0,4,5,6"});
  CHECK_THAT(callError(13, "y = Pad(x, p)", {"x=3xf32=1", "p=2xi64=9223372036854775807"}),
             ContainsSubstring("a pad is out of range"));
  for (const char *kind :
       {"Gather(x, i)", "GatherElements(x, i)", "GatherND(x, i)", "ScatterElements(x, i, u)"})
    CHECK_THAT(callError(13, std::string("y = ") + kind, {kMatrix, "i=1x1xi64=-3", "u=1x1xf32=0"}),
               ContainsSubstring("out of range"));
}

TEST_CASE("constants") {
  expect(11, "y = Range(a, b, c)", {"a=i32=10", "b=i32=3", "c=i32=-3"}, {"y=3xi32=10,7,4"});
  expect(11, "y = Range(a, b, c)", {"a=f32=1", "b=f32=0", "c=f32=0.5"}, {"y=0xf32="});
  expect(13, "c = ConstantOfShape<value = int32[1] {7}>(s) e = EyeLike<k = 1>(c)", {"s=2xi64=2,2"},
         {"c=2x2xi32=7", "e=2x2xi32=0,1,0,0"});
  expect(11, "y = OneHot<axis = 0>(i, d, v)", {"i=3xi64=1,-2,5", "d=i64=2", "v=2xf32=3,4"},
         {"y=2x3xf32=3,4,3,4,3,3"});
  CHECK_THAT(callError(13, "y = ConstantOfShape(s)", {"s=1xi64=-1"}),
             ContainsSubstring("negative"));
}

TEST_CASE("random numbers have their distribution, change between calls and follow the seed") {
  std::string text =
      importText(15, R"((float[1,3] logits) => (float[] u, float[] g, float[] coin, float[] pick) {
    u = RandomUniform<shape = [20000], low = 2.0, high = 4.0, seed = 1.0>()
    g = RandomNormalLike<mean = 5.0, scale = 2.0, seed = 2.0>(u)
    s = Constant<value_ints = [20000]>()
    chance = ConstantOfShape<value = float[1] {0.25}>(s)
    coin = Bernoulli(chance)
    class = Multinomial<sample_size = 20000>(logits)
    pick = Cast<to = 1>(class)
  })");
  Tensors logits = tensors({"1x3xf32=0,-inf,1.098612"});
  Model model(text, plain);
  Tensors first = model.call(logits);
  const std::vector<std::pair<double, double>> moments{
      {3, 1.0 / 3}, {5, 4}, {0.25, 0.1875}, {1.5, 0.75}};
  for (auto [draws, wanted] : llvm::zip_equal(first, moments)) {
    double mean = 0;
    double square = 0;
    for (double draw : draws.elements<float>()) {
      mean += draw / 20000;
      square += draw * draw / 20000;
    }
    CHECK(std::abs(mean - wanted.first) < 0.04 * std::sqrt(wanted.second));
    CHECK(std::abs((square - mean * mean) / wanted.second - 1) < 0.05);
  }
  CHECK((model.call(logits)[0].bytes() != first[0].bytes()));
  requireClose(Model(text).call(logits), first);
}

TEST_CASE("reductions") {
  expect(18, "y = ReduceMean(x, a) z = ReduceProd<keepdims = 0>(x)", {kMatrix, "a=1xi64=-2"},
         {"y=1x3xf32=2.5,3.5,4.5", "z=f32=720"});
  expect(18, "y = ReduceL1<noop_with_empty_axes = 1>(x)", {"x=2xf32=-1,2"}, {"y=2xf32=1,2"});
  expect(13, "y = ReduceMax<axes = [1]>(x)", {"x=2x0xf32="}, {"y=2x1xf32=-inf"});
  expect(13, "y = ReduceLogSumExp<axes = [1]>(x)", {"x=2x2xf32=1000,1000,-inf,-inf"},
         {"y=2x1xf32=1000.693,-inf"});
  expect(13, "y = ReduceSum(x)", {"x=4096xf16=1"}, {"y=1xf16=4096"});
  expect(13, "y = ArgMax(x) z = ArgMin<select_last_index = 1>(x)", {"x=4xf32=1,7,7,1"},
         {"y=1xi64=1", "z=1xi64=3"});
  expect(14, "y = CumSum<reverse = 1, exclusive = 1>(x, a)", {kMatrix, "a=i32=1"},
         {"y=2x3xf32=5,3,0,11,6,0"});
}

TEST_CASE("running totals and scattered sums do not stall") {
  // 2^24 + 1 is no float, and 2049 no float16.
  expect(14, "s = CumSum(x, a) y = Sub(s, c)",
         {"x=5xf32=16777216,1,1,1,1", "a=i32=0", "c=f32=16777216"}, {"y=5xf32=0,0,2,4,4"});
  expect(18, R"(y = ScatterElements<reduction = "add">(x, i, u))",
         {"x=1xf16=0", "i=3000xi64=0", "u=3000xf16=1"}, {"y=1xf16=3000"});
  expect(16, "m = RoiAlign<sampling_ratio = 1024>(x, r, i) y = Round(m)",
         {"x=1x1x2x2xf32=245", "r=1x4xf32=0,0,2,2", "i=1xi64=0"}, {"y=1x1x1x1xf32=245"});
}

TEST_CASE("a whole quotient stays whole") {
  // 41 * (1 / 41) is less than 1.
  const Named inputs{"x=1x1x2xf32=41,-41", "s=1xf32=1", "b=1xf32=0", "v=1xf32=1681"};
  for (std::string norm : {"BatchNormalization<epsilon = 0.0>(x, s, b, b, v)",
                           "InstanceNormalization<epsilon = 0.0>(x, s, b)",
                           "GroupNormalization<epsilon = 0.0, num_groups = 1>(x, s, b)",
                           "RMSNormalization<epsilon = 0.0>(x, s)"})
    expect(23, "q = " + norm + " y = Floor(q)", inputs, {"y=1x1x2xf32=1,-1"});
  expect(20, "n = Constant<value_int = 41>() q = DFT<inverse = 1>(x, n) y = Floor(q)",
         {"x=1x1x1xf32=41"},
         {"y=1x41x2xf32=" + llvm::join(std::vector<std::string>(41, "1,0"), ",")});
}

TEST_CASE("normalisation") {
  expect(11, "y = Softmax(x)", {"x=1x2x2xf32=0"}, {"y=1x2x2xf32=0.25"});
  expect(13, "y = Softmax(x) z = LogSoftmax(x)", {"x=2x2xf32=500,500,0,-inf"},
         {"y=2x2xf32=0.5,0.5,1,0", "z=2x2xf32=-0.693147,-0.693147,0,-inf"});
  expect(17, "y, m = LayerNormalization(x, s, b)",
         {"x=1x2xf32=50000,50002", "s=2xf32=2,3", "b=2xf32=1"},
         {"y=1x2xf32=-1,4", "m=1x1xf32=50001"});
  expect(23, "y = RMSNormalization(x, s)", {"x=2xf32=1,7", "s=2xf32=5"}, {"y=2xf32=1,7"});
  expect(21, "y = GroupNormalization<num_groups = 2>(x, s, b)",
         {"x=1x4x1xf32=1,3,20,10", "s=4xf32=1,2,3,4", "b=4xf32=0"}, {"y=1x4x1xf32=-1,2,3,-4"});
  expect(15, "y = BatchNormalization(x, s, b, m, v)",
         {"x=1x2xf32=5,8", "s=2xf32=3", "b=2xf32=1", "m=2xf32=1,2", "v=2xf32=4,9"},
         {"y=1x2xf32=7,7"});
  expect(13, "y = LRN<size = 2, alpha = 2.0, beta = 1.0, bias = 0.0>(x)", {"x=1x2x1xf32=1,2"},
         {"y=1x2x1xf32=0.2,0.5"});
}

TEST_CASE("matrices") {
  expect(13, "y = MatMul(a, b)", {"a=2x1x2xf32=1,2,3,4", "b=1x2x1xf32=10,1"},
         {"y=2x1x1xf32=12,34"});
  expect(13, "y = MatMul(v, x) z = MatMul(v, v)", {kMatrix, "v=2xf32=1,10"},
         {"y=3xf32=41,52,63", "z=f32=101"});
  expect(13, "y = MatMul(a, b)", {"a=2x0xf32=", "b=0x2xf32="}, {"y=2x2xf32=0"});
  expect(13, "y = Gemm<transB = 1, alpha = 2.0, beta = 3.0>(x, x, c)", {kMatrix, "c=2x1xf32=1,2"},
         {"y=2x2xf32=31,67,70,160"});
  expect(12, R"(t = Einsum<equation = "ii">(m) y = Einsum<equation = "...j, jk, k">(m, m, v))",
         {"m=2x2xf32=1,2,3,4", "v=2xf32=1,-1"}, {"t=f32=5", "y=2xf32=-3,-7"});
  expect(11, "y = Det(m)", {"m=2x2x2xf32=0,2,3,1,1,2,2,4"}, {"y=2xf32=-6,0"});
  CHECK_THAT(callError(13, "y = MatMul(x, x)", {kMatrix}), ContainsSubstring("sizes disagree"));
}

TEST_CASE("convolutions") {
  expect(11, "y = Conv<strides = [2, 2], pads = [1, 1, 0, 0]>(x, w, b)",
         {kImage, "w=1x1x2x2xf32=1,0,0,10", "b=1xf32=0.5"}, {"y=1x1x2x2xf32=10.5,30.5,70.5,95.5"});
  expect(11, R"(y = Conv<group = 2, dilations = [2], auto_pad = "SAME_LOWER">(x, w))",
         {"x=1x2x3xf32=1,2,3,4,5,6", "w=2x1x2xf32=1,10,-1,1"}, {"y=1x2x3xf32=20,31,2,5,2,-5"});
  expect(11, "y = Conv<group = 2>(x, w)", {"x=1x4x1xf32=1,2,3,4", "w=4x2x1xf32=1,0,0,1,1,1,1,-1"},
         {"y=1x4x1xf32=1,2,7,-1"});
  expect(11, "y = ConvTranspose<strides = [2], pads = [1, 0], output_padding = [1]>(x, w)",
         {"x=1x1x2xf32=1,10", "w=1x1x3xf32=1,2,3"}, {"y=1x1x5xf32=2,13,20,30,0"});
  expect(11, "y = ConvTranspose<group = 2, dilations = [2]>(x, w)",
         {"x=1x2x1xf32=1,10", "w=2x1x2xf32=1,2,3,4"}, {"y=1x2x3xf32=1,0,2,30,0,40"});
  expect(27, "y, s = CausalConvWithState(x, w, , p)",
         {"x=1x1x2xf32=2,3", "w=1x1x2xf32=10,1", "p=1x1x1xf32=1"},
         {"y=1x1x2xf32=12,23", "s=1x1x1xf32=3"});
  expect(18, "y = Col2Im(x, i, k)", {"x=1x2x2xf32=1,2,30,40", "i=1xi64=3", "k=1xi64=2"},
         {"y=1x1x3xf32=1,32,40"});
}

TEST_CASE("a transposed convolution spreads a NaN or an infinity only under its filter") {
  expect(11, "y = ConvTranspose<strides = [2]>(x, w)", {"x=1x1x2xf32=nan,1", "w=1x1x3xf32=1,2,3"},
         {"y=1x1x5xf32=nan,nan,nan,2,3"});
  expect(11, "y = ConvTranspose<dilations = [2]>(x, w, b)",
         {"x=1x1x2xf16=inf,1", "w=1x1x2xf16=1,-2", "b=1xf16=10"}, {"y=1x1x4xf16=inf,11,-inf,8"});
  expect(11, "y = ConvTranspose<strides = [3], output_padding = [1]>(x, w)",
         {"x=1x1x2xf32=1,inf", "w=1x1x1xf32=2"}, {"y=1x1x5xf32=2,0,0,inf,0"});
  expect(11, "y = ConvTranspose<group = 2, pads = [0, 1]>(x, w)",
         {"x=1x2x2xf32=1,2,3,4", "w=2x1x3xf32=1,1,inf,1,nan,1"}, {"y=1x2x3xf32=1,3,inf,3,nan,nan"});
  // A filter this large is not known element by element.
  std::string ones = llvm::join(std::vector<std::string>(69, "1"), ",");
  expect(11, "y = ConvTranspose(x, w)", {"x=1x1x1xf32=1", "w=1x1x70xf32=inf," + ones},
         {"y=1x1x70xf32=inf," + ones});
}

TEST_CASE("pooling") {
  expect(12, "y, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(x)", {kImage},
         {"y=1x1x2x2xf32=5,6,8,9", "i=1x1x2x2xi64=4,5,7,8"});
  expect(12, "y = MaxPool<kernel_shape = [2], pads = [1, 0]>(x)", {"x=1x1x2xi8=-5,-7"},
         {"y=1x1x2xi8=-5,-5"});
  expect(19,
         "y = AveragePool<kernel_shape = [3], strides = [2], pads = [1, 0], ceil_mode = 1>(x) "
         "z = AveragePool<kernel_shape = [3], strides = [2], pads = [1, 0], ceil_mode = 1, "
         "count_include_pad = 1>(x)",
         {"x=1x1x3xf32=3,6,9"}, {"y=1x1x2xf32=4.5,7.5", "z=1x1x2xf32=3,7.5"});
  expect(13, "y = GlobalAveragePool(x) z = GlobalLpPool<p = 1>(x)", {kImage},
         {"y=1x1x1x1xf32=5", "z=1x1x1x1xf32=45"});
  expect(11, "y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, i)",
         {"x=1x1x2xf32=5,6", "i=1x1x2xi64=1,2"}, {"y=1x1x4xf32=0,5,6,0"});
}

TEST_CASE("resizing") {
  expect(13, R"(y = Resize(x, , s) z = Resize<mode = "linear">(x, , s))",
         {"x=2xf32=0,4", "s=1xf32=2"}, {"y=4xf32=0,0,4,4", "z=4xf32=0,1,3,4"});
  expect(
      13,
      R"(y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , s))",
      {"x=2xui8=0,90", "s=1xi64=4"}, {"y=4xui8=0,30,60,90"});
  expect(
      13,
      R"(y = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, , , s))",
      {"x=3xf32=1,2,3", "s=1xi64=1"}, {"y=1xf32=1"});
  expect(18, R"(y = Resize<mode = "linear", antialias = 1, exclude_outside = 1>(x, , s))",
         {"x=4xf32=7,0,0,14", "s=1xf32=0.5"}, {"y=2xf32=3,6"});
  expect(9, "y = Upsample(x, s)", {"x=2xf32=1,2", "s=1xf32=1.5"}, {"y=3xf32=1,1,2"});
}

TEST_CASE("resizing picks the places that PyTorch and ONNX Runtime pick") {
  auto resize = [](const std::string &mode, const std::string &transform, const std::string &rest) {
    return "y = Resize<mode = \"" + mode + "\", coordinate_transformation_mode = \"" + transform +
           "\"" + rest;
  };
  auto counting = [](int count) {
    return "x=" + std::to_string(count) + "xf32=" +
           llvm::join(llvm::map_range(llvm::seq(count), [](int i) { return std::to_string(i); }),
                      ",");
  };
  const std::string floors = resize("nearest", "asymmetric", R"(, nearest_mode = "floor">)");
  expect(18, floors + "(x, , s)", {counting(12), "s=1xf32=0.33333334"}, {"y=4xf32=0,3,6,9"});
  expect(18, floors + "(x, , s)", {counting(10), "s=1xf32=0.2"}, {"y=2xf32=0,5"});
  expect(9, "y = Upsample(x, s)", {counting(6), "s=1xf32=1.2"}, {"y=7xf32=0,0,1,2,3,4,5"});
  // 4.5 / 0.3f falls short of 15 by a rounding.
  expect(18, resize("nearest", "half_pixel", R"(, nearest_mode = "round_prefer_ceil">(x, , s))"),
         {counting(17), "s=1xf32=0.3"}, {"y=5xf32=1,5,8,11,15"});
  // PyTorch and the exact ratio give 7, and ONNX Runtime 6.
  expect(18, floors + "(x, , , s)", {counting(14), "s=1xi64=2"}, {"y=2xf32=0,7"});
  // Both give 30, and the exact ratio 31.
  expect(18,
         "r" +
             resize("nearest", "half_pixel", R"(, nearest_mode = "round_prefer_ceil">(x, , , s))")
                 .substr(1) +
             " y = Gather(r, i)",
         {counting(62), "s=1xi64=97", "i=i64=48"}, {"y=f32=30"});

  for (const char *mode : {"nearest", "linear", "cubic"})
    expect(18, resize(mode, "align_corners", ">(x, , s)"), {counting(7), "s=1xf32=0.5"},
           {"y=3xf32=0,3,6"});
  expect(18, resize("linear", "align_corners", ">(x, , s)"), {counting(3), "s=1xf32=0.5"},
         {"y=1xf32=0"});
  expect(18, resize("linear", "tf_crop_and_resize", ">(x, r, s)"),
         {counting(7), "r=2xf32=0.5,1", "s=1xf32=0.5"}, {"y=3xf32=3,4.5,6"});

  expect(18, resize("linear", "asymmetric", ">(x, , s)"), {counting(3), "s=1xf32=1.25"},
         {"y=3xf32=0,1,2"});
  expect(18, floors + "(x, , s)", {counting(3), "s=1xf32=1.25"}, {"y=3xf32=0,1,2"});
  const Named column{"x=3x1xf32=0,1,2", "s=2xf32=1.25,2"};
  expect(18, resize("linear", "asymmetric", ">(x, , s)"), column,
         {"y=3x2xf32=0,0,0.8,0.8,1.6,1.6"});
  expect(18, resize("linear", "asymmetric", ", antialias = 1>(x, , s)"), column,
         {"y=3x2xf32=0,0,1,1,2,2"});
}

TEST_CASE("resizing does not read a neighbour that has no weight") {
  // Only a call can tell that the first axis keeps its size.
  expect(18, R"(y = Resize<mode = "linear">(x, , , s))", {"x=2x2xf32=0,4,nan,nan", "s=2xi64=2,4"},
         {"y=2x4xf32=0,1,3,4,nan,nan,nan,nan"});
  expect(
      18,
      R"(y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , s))",
      {"x=2xf32=1,inf", "s=1xi64=3"}, {"y=3xf32=1,inf,inf"});
  expect(18, R"(y = Resize<mode = "cubic", exclude_outside = 1>(x, , s))",
         {"x=1xf32=inf", "s=1xf32=2"}, {"y=2xf32=inf"});
  expect(18, R"(y = Resize<mode = "linear", antialias = 1>(x, , , s))",
         {"x=5xf32=1,1,1,nan,1", "s=1xi64=3"}, {"y=3xf32=1,nan,nan"});
  expect(18, R"(y = Resize<mode = "linear", antialias = 1>(x, , , s))",
         {"x=6xf32=1,1,1,1,nan,1", "s=1xi64=2"}, {"y=2xf32=1,nan"});
}

TEST_CASE("operators that leave elements out do not multiply them by 0") {
  expect(14, "y = Trilu(x)", {"x=2x2xf32=1,inf,nan,2"}, {"y=2x2xf32=1,inf,0,2"});
  expect(11, "y = OneHot(i, d, v)", {"i=1xi64=1", "d=i64=2", "v=2xf32=-inf,0"},
         {"y=1x2xf32=-inf,0"});
  expect(16, "y = GridSample(x, g)", {"x=1x1x1x2xf32=nan,inf", "g=1x1x2x2xf32=-3,0,0.75,0"},
         {"y=1x1x1x2xf32=0,inf"});
  expect(19, "y = AveragePool<kernel_shape = [2], pads = [1, 1]>(x)", {"x=1x1x2xf32=inf,1"},
         {"y=1x1x3xf32=inf,inf,1"});
  expect(13, "y = Gemm<beta = 0.0>(a, a, c)", {"a=1x1xf32=2", "c=1x1xf32=nan"}, {"y=1x1xf32=4"});
}

TEST_CASE("sampling") {
  expect(
      16,
      R"(y = GridSample<align_corners = 1>(x, g) z = GridSample<align_corners = 1, padding_mode = "reflection">(x, g))",
      {kImage, "g=1x1x2x2xf32=0.5,-1,1.5,0"}, {"y=1x1x1x2xf32=2.5,3", "z=1x1x1x2xf32=2.5,5.5"});
  expect(16, "y = GridSample(x, g)", {kImage, "g=1x1x2x2xf32=1e30,0,0,-inf"}, {"y=1x1x1x2xf32=0"});
  expect(16, "y = RoiAlign(x, r, i)", {kImage, "r=1x4xf32=1,0,3,2", "i=1xi64=0"},
         {"y=1x1x1x1xf32=4"});
  expect(16, "y = MaxRoiPool<pooled_shape = [1, 2]>(x, r)", {kImage, "r=1x5xf32=0,0,0,2,1"},
         {"y=1x1x1x2xf32=5,6"});
  expect(19, "y = DeformConv(x, w, o)",
         {"x=1x1x1x2xf32=2,4", "w=1x1x1x1xf32=10", "o=1x2x1x2xf32=0,0,0.5,0.5"},
         {"y=1x1x1x2xf32=30,20"});
}

TEST_CASE("recurrent layers") {
  expect(
      14,
      R"(y, h = RNN<hidden_size = 1, direction = "bidirectional", activations = ["Relu", "Relu"]>(x, w, r, , n))",
      {"x=2x2x1xf32=1,2,3,4", "w=2x1x1xf32=1", "r=2x1x1xf32=10", "n=2xi32=2,1"},
      {"y=2x2x2x1xf32=1,2,31,2,13,0,3,0", "h=2x2x1xf32=13,2,31,2"});
  const Named gru{"x=1x1x1xf32=1", "w=1x3x1xf32=0,0,1", "r=1x3x1xf32=0,0,2",
                  "b=1x6xf32=0,0,0,0,0,4", "s=1x1x1xf32=3"};
  expect(14, R"(y = GRU<hidden_size = 1, activations = ["Sigmoid", "Relu"]>(x, w, r, b, , s))", gru,
         {"y=1x1x1x1xf32=5.5"});
  expect(
      14,
      R"(y = GRU<hidden_size = 1, activations = ["Sigmoid", "Relu"], linear_before_reset = 1>(x, w, r, b, , s))",
      gru, {"y=1x1x1x1xf32=4.5"});
  expect(
      14,
      R"(y, h, c = LSTM<hidden_size = 1, layout = 1, activations = ["Relu", "Relu", "Relu"]>(x, w, r))",
      {"x=1x2x1xf32=1", "w=1x4x1xf32=1,2,3,4", "r=1x4x1xf32=1,0,0,0"},
      {"y=1x2x1x1xf32=8,96", "h=1x1x1xf32=96", "c=1x1x1xf32=48"});
}

TEST_CASE("the operators of ONNX Runtime's quantiser") {
  // `a` stands for -2, 0, 1 and 4.
  auto check = [](const std::string &node, Named more, const std::string &result) {
    more.insert(more.end(), {"a=1x2x2xui8=6,10,12,18", "s=f32=0.5", "z=ui8=10", "t=f32=0.25"});
    expect(13, "y = com.microsoft." + node, more, {"y=" + result});
  };
  check("QLinearAdd(a, s, z, b, s, z, t, z)", {"b=2xui8=12,255"}, "1x2x2xui8=6,255,18,255");
  check("QLinearMul(b, s, , b, s, , s)", {"b=2xi8=-4,3"}, "2xi8=8,4");
  check("QLinearLeakyRelu<alpha = 0.5>(a, s, z, t, z)", {}, "1x2x2xui8=6,10,14,26");
  check("QLinearSigmoid(a, s, z, t, z)", {}, "1x2x2xui8=10,12,13,14");
  check("QLinearSoftmax<axis = 1, opset = 13>(a, s, z, u, z)", {"u=f32=0.01"},
        "1x2x2xui8=15,12,105,108");
  check("QLinearSoftmax<axis = 1, opset = 11>(a, s, z, u, z)", {"u=f32=0.01"},
        "1x2x2xui8=10,12,15,103");
  check("QLinearGlobalAveragePool<channels_last = 0>(a, s, z, t, z)", {}, "1x2x1xui8=6,20");
  check("QLinearAveragePool<kernel_shape = [2]>(a, s, z, t, z)", {}, "1x2x1xui8=6,20");
  check("QLinearConcat<axis = 2>(t, z, a, s, z, a, t, z)", {}, "1x2x4xui8=2,10,6,10,14,26,12,18");
  check("QLinearWhere(c, a, s, z, a, t, z, t, z)", {"c=2xi1=1,0"}, "1x2x2xui8=2,10,14,18");
  Named gemm{"x=1x2xui8=12,18", "w=2x2xi8=1,2,3,4", "ws=2xf32=1,2", "wz=2xi8=0", "c=2xi32=2,-4"};
  check("QGemm<alpha = 2.0>(x, s, z, w, ws, wz, c)", gemm, "1x2xf32=28,64");
  check("QGemm<transB = 1>(x, s, z, w, ws, wz, , t, z)", gemm, "1x2xui8=46,162");
  CHECK_THAT(
      importError(13, "(uint8[1,2,2] a, float s, uint8 z) => (uint8[] y) { y = "
                      "com.microsoft.QLinearGlobalAveragePool<channels_last = 1>(a, s, z, s, z) }"),
      ContainsSubstring("channels_last is not supported"));
}

TEST_CASE("quantisation") {
  expect(13, "q = QuantizeLinear<axis = 0>(x, s, z) y = DequantizeLinear<axis = 0>(q, s, z)",
         {"x=2x2xf32=2.5,1000,-3,-1000", "s=2xf32=1,2", "z=2xi8=1,-1"},
         {"q=2x2xi8=3,127,-3,-128", "y=2x2xf32=2,126,-4,-254"});
  expect(21,
         "q = QuantizeLinear<output_dtype = 22, axis = 0, block_size = 2>(x, s) y = "
         "DequantizeLinear<axis = 0, block_size = 2>(q, s)",
         {"x=3xf32=-3,20,20", "s=2xf32=1,10"}, {"y=3xf32=-3,7,20"});
  expect(11, "y, s, z = DynamicQuantizeLinear(x)", {"x=2xf32=-10,500"},
         {"y=2xui8=0,255", "s=f32=2", "z=ui8=5"});
  expect(10, "y = MatMulInteger(a, b, za, zb)",
         {"a=1x2xui8=255,3", "b=2x2xi8=-128,1,2,3", "za=ui8=5", "zb=2xi8=1,-1"},
         {"y=1x2xi32=-32252,492"});
  expect(10, "y = ConvInteger<pads = [1, 0], group = 2>(x, w, zx, zw)",
         {"x=1x2x2xui8=3,4,5,6", "w=2x1x2xui8=1,2,3,4", "zx=ui8=2", "zw=2xui8=1,2"},
         {"y=1x2x2xi32=1,2,6,11"});
}

TEST_CASE("sorting and selection") {
  expect(11, "v, i = TopK(x, k)", {"x=5xf32=1,7,nan,7,3", "k=1xi64=4"},
         {"v=4xf32=nan,7,7,3", "i=4xi64=2,1,3,4"});
  expect(13, "y = NonZero(x)", {"x=2x2xf32=0,1,2,0"}, {"y=2x2xi64=0,1,1,0"});
  expect(13, "y = NonZero(x)", {"x=2xi1=0"}, {"y=1x0xi64="});
  expect(
      11, "y, f, i, c = Unique<sorted = 0>(x) z = Unique(x)", {"x=5xi32=4,1,4,-2,1"},
      {"y=3xi32=4,1,-2", "f=3xi64=0,1,3", "i=5xi64=0,1,0,2,1", "c=3xi64=2,2,1", "z=3xi32=-2,1,4"});
  expect(11, "y = NonMaxSuppression(b, s, n, t)",
         {"b=1x3x4xf32=0,0,2,2,0,0,2,3,5,5,4,4", "s=1x1x3xf32=0.5,0.9,0.1",
          "n=1xi64=9223372036854775807", "t=1xf32=0.5"},
         {"y=2x3xi64=0,0,1,0,0,2"});
}

TEST_CASE("signals") {
  expect(20, "y = DFT<onesided = 1>(x) z = DFT<onesided = 1, inverse = 1>(y)",
         {"x=1x4x1xf32=1,2,3,4"}, {"y=1x3x2xf32=10,0,-2,2,-2,0", "z=1x4x1xf32=1,2,3,4"});
  expect(17, "y = STFT(x, s, w)", {"x=1x3x1xf32=1,2,3", "s=i64=1", "w=2xf32=1,10"},
         {"y=1x2x2x2xf32=21,0,-19,0,32,0,-28,0"});
  expect(17, "y = HannWindow(n)", {"n=i32=4"}, {"y=4xf32=0,0.5,1,0.5"});
}

TEST_CASE("control flow") {
  const std::string choice =
      "y = If<then_branch = t () => (float[] a) { a = Concat<axis = 0>(x, x) },"
      "       else_branch = e () => (float[] b) { b = Neg(x) }>(c)";
  expect(16, choice, {"c=i1=1", "x=1xf32=3"}, {"y=2xf32=3"});
  expect(16, choice, {"c=i1=0", "x=1xf32=3"}, {"y=1xf32=-3"});
  expect(16,
         "y = If<then_branch = t () => (float[] a) { a = ReduceSum<keepdims = 0>(x) },"
         "       else_branch = e () => (float[] b) { b = Neg(x) }>(c)",
         {"c=i1=1", "x=2xf32=3"}, {"y=f32=6"});

  const std::string doubling =
      R"(y, s = Loop<body = b (int64 i, bool go, float[] a) => (bool on, float[] next, float[] sum) {
    next = Concat<axis = 0>(a, a)
    sum = ReduceSum<keepdims = 0>(next)
    on = Less(sum, limit)
  }>(n, c, x))";
  expect(16, doubling, {"n=i64=9", "c=i1=1", "x=1xf32=1", "limit=f32=1000"},
         {"y=512xf32=1", "s=9xf32=2,4,8,16,32,64,128,256,512"});
  expect(16, doubling, {"n=i64=9", "c=i1=1", "x=1xf32=1", "limit=f32=4"},
         {"y=4xf32=1", "s=2xf32=2,4"});
  expect(16, doubling, {"n=i64=9", "c=i1=0", "x=1xf32=1", "limit=f32=4"},
         {"y=1xf32=1", "s=0xf32="});
  const std::string breaking =
      R"(y, s = Loop<body = b (int64 i, bool go, float a) => (bool on, float next, float row) {
    next = Add(a, x)
    row = Identity(next)
    on = Less(next, limit)
  }>(n, , x))";
  expect(16, breaking, {"n=i64=10", "x=f32=1", "limit=f32=3"}, {"y=f32=3", "s=2xf32=2,3"});
  expect(16, breaking, {"n=i64=1", "x=f32=1", "limit=f32=3"}, {"y=f32=2", "s=1xf32=2"});
  expect(
      16,
      R"(t, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
    body = b (float[] sum, float[] item) => (float[] next, float[] out) { next = Add(sum, item) out = Identity(next) }>(s, x))",
      {"s=2xf32=0", kMatrix}, {"t=2xf32=6,15", "y=2x3xf32=3,5,6,6,11,15"});
}

TEST_CASE("a branch that does not fit the shapes fails only when it is taken") {
  Model model(importText(16, R"((bool c, float[2,3] x) => (float[] y) {
    y = If<then_branch = t () => (float[] a) { a = MatMul(x, x) }, else_branch = e () => (float[] b) { b = Neg(x) }>(c)
  })"),
              plain);
  requireClose(model.call(tensors({"i1=0", "2x3xf32=1"})), tensors({"2x3xf32=-1"}));
  CHECK_THAT(model.failureOf(tensors({"i1=1", "2x3xf32=1"})),
             ContainsSubstring("cannot be multiplied"));
}

TEST_CASE("sequences") {
  expect(17,
         "s = SplitToSequence<axis = 1, keepdims = 0>(x) t = SequenceErase(s) y = SequenceAt(t, i) "
         "n = SequenceLength(t)",
         {kMatrix, "i=i64=-1"}, {"y=2xf32=2,5", "n=i64=2"});
  expect(17, R"(e = SequenceEmpty<dtype = 7>()
    s = Loop<body = b (int64 i, bool go, seq(int64) a) => (bool go, seq(int64) more) { more = SequenceInsert(a, i) }>(n, , e)
    m = SequenceMap<body = f (int64 item) => (int64 square) { square = Mul(item, item) }>(s)
    y = ConcatFromSequence<axis = 0, new_axis = 1>(m))",
         {"n=i64=3"}, {"y=3xi64=0,1,4"});
}

TEST_CASE("a model's own functions take attributes, with defaults") {
  Model model(
      importText(
          18,
          R"((float[2] x) => (float[] y, float[] z) { y = local.Leak(x) z = local.Leak<slope = 3.0>(x) }
    <domain: "local", opset_import: ["" : 18]>
    Leak <slope: float = 2.0> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) })"),
      plain);
  requireClose(model.call(tensors({"2xf32=-1,1"})), tensors({"2xf32=-2,1", "2xf32=-3,1"}));
}

} // namespace
} // namespace mlc::test
