// What the importer proves about sizes, and the inputs that it asks for when it cannot.
#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include "llvm/Support/Program.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::StringRef;

constexpr const char *kEncoder = R"((float[B,S,8] x, float[B,S] mask) => (float[B,2,S,4] y)
  <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[2] heads = {2, -1},
   int64[3] ones = {1, 1, 1}, int64[1] open = {-1}, int64[3] rows = {1, 512, 8}> {
  shape = Shape(x)
  length = Gather(shape, one)
  table = ConstantOfShape(rows)
  positions = Slice(table, zero, length, one)
  placed = Add(x, positions)
  outer = Slice(shape, zero, two)
  wanted = Concat<axis = 0>(outer, open)
  kept = Equal(wanted, open)
  target = Where(kept, ones, wanted)
  column = Unsqueeze(mask, two)
  spread = Expand(column, target)
  masked = Mul(placed, spread)
  split = Concat<axis = 0>(outer, heads)
  parts = Reshape(masked, split)
  y = Transpose<perm = [0, 2, 1, 3]>(parts)
})";

TEST_CASE("an exporter's arithmetic on shapes leaves plain broadcasts and reshapes") {
  std::string text = importText(13, kEncoder);
  CHECK_THAT(text, ContainsSubstring("into tensor<?x?x2x4xf32>"));
  CHECK(StringRef(text).count("tensor.dim") == 2);
  CHECK(StringRef(text).count("linalg.generic") == 3);
  CHECK(StringRef(text).count("cf.assert") == 1);
  for (const char *absent : {"tensor.extract ", "tensor.collapse_shape", "tensor.from_elements"})
    CHECK_THAT(text, !ContainsSubstring(absent));

  Model model(text, plain);
  requireClose(model.call(tensors({"1x1x8xf32=2", "1x1xf32=3"})), tensors({"1x2x1x4xf32=6"}));
  requireClose(model.call(tensors({"3x0x8xf32=", "3x0xf32="})), tensors({"3x2x0x4xf32="}));
  CHECK_THAT(model.failureOf(tensors({"1x513x8xf32=2", "1x513xf32=3"})),
             ContainsSubstring("sizes disagree"));
}

TEST_CASE("stock mlir-opt verifies what is imported") {
  Folder folder;
  const char *tool = std::getenv("MLIR_OPT");
  REQUIRE(tool);
  CHECK(llvm::sys::ExecuteAndWait(tool, {tool, folder.write("model.mlir", importText(13, kEncoder)),
                                         "-o", "/dev/null"}) == 0);
}

TEST_CASE("strided paths of a residual block have the same size") {
  std::string text =
      importText(13, R"((float[N,2,H,W] x, float[2,2,3,3] a, float[2,2,1,1] b) => (float[] y) {
    wide = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, a)
    narrow = Conv<strides = [2, 2]>(x, b)
    y = Add(wide, narrow)
  })");
  CHECK(StringRef(text).count("linalg.generic") == 3);
  CHECK_THAT(text, !ContainsSubstring("cf.assert"));
}

TEST_CASE("a condition on sizes folds") {
  CHECK_THAT(importText(16, R"((float[N,3] x) => (float[] y) <int64[1] three = {3}> {
    width = Shape<start = 1>(x)
    c = Equal(width, three)
    y = If<then_branch = t () => (float[] a) { a = Abs(x) }, else_branch = e () => (float[] b) { b = Neg(x) }>(c)
  })"),
             ContainsSubstring("math.absf") && !ContainsSubstring("scf.if"));
}

TEST_CASE("a computed size of 0 in a Reshape is an error where ONNX would give another shape") {
  auto mergingRows = [](const std::string &width, const std::string &attributes = "") {
    return "(float[B,S,2] x) => (float[] y) <int64[1] width = {" + width + R"(}> {
      batch = Shape<end = 1>(x)
      length = Shape<start = 1, end = 2>(x)
      rows = Mul(batch, length)
      target = Concat<axis = 0>(rows, width)
      y = Reshape)" +
           attributes + "(x, target) }";
  };
  Model model(importText(15, mergingRows("-1")), plain);
  requireClose(model.call(tensors({"3x1x2xf32=1"})), tensors({"3x2xf32=1"}));
  CHECK_THAT(model.failureOf(tensors({"3x0x2xf32="})), ContainsSubstring("a computed size is 0"));
  auto ofEmpty = [](const std::string &graph, const LoadOptions &options = {}) {
    return Model(importText(15, graph, options), plain).call(tensors({"3x0x2xf32="}));
  };
  requireClose(ofEmpty(mergingRows("-1"), {.shapes = {{"x", {3, 0, 2}}}}), tensors({"3x0xf32="}));
  requireClose(ofEmpty(mergingRows("2", "<allowzero = 1>")), tensors({"0x2xf32="}));
  // ONNX's reading, 3x2, does not fit.
  requireClose(ofEmpty(mergingRows("2")), tensors({"0x2xf32="}));
}

TEST_CASE("a session goes on after a call that fails") {
  Model model(importText(18, R"((int64[1] a, int64[1] b, int64[1] i, int64[1] count) => (int64[] y)
    <int64 axis = {0}> {
    quotient = Div(a, b)
    element = Gather(quotient, i)
    copies = Expand(element, count)
    sums = CumSum(copies, axis)
    y = ReduceMax(sums)
  })"));
  auto inputs = [](const std::string &b, const std::string &i, const std::string &count) {
    return tensors({"1xi64=6", "1xi64=" + b, "1xi64=" + i, "1xi64=" + count});
  };
  for (const auto &[bad, message] : std::vector<std::pair<Tensors, std::string>>{
           {inputs("0", "0", "2"), "integer division by zero"},
           {inputs("2", "1", "2"), "an index is out of range"},
           {inputs("2", "0", "2000000000000"), "the shape [2000000000000] is past the limit"}}) {
    CHECK_THAT(model.failureOf(bad), ContainsSubstring(message));
    requireClose(model.call(inputs("2", "0", "4")), tensors({"1xi64=12"}));
  }
}

TEST_CASE("a pinned size holds wherever its name occurs") {
  CHECK_THAT(importText(13, kEncoder, {.shapes = {{"mask", {-1, 5}}}}),
             ContainsSubstring("-> (tensor<?x2x5x4xf32>"));
  CHECK_THAT(importError(13, kEncoder, {.shapes = {{"x", {1, 5, 9}}}}),
             ContainsSubstring("has 9 where 8 is needed"));
  CHECK_THAT(importError(13, kEncoder, {.shapes = {{"x", {1, 5}}}}),
             ContainsSubstring("rank of 3"));
}

TEST_CASE("an output shares a name with an input only where their sizes are equal") {
  std::string text = importText(13, "(uint8[N] x) => (uint8[N] same, uint8[N] twice) { same = "
                                    "Abs(x) twice = Concat<axis = 0>(x, x) }");
  CHECK_THAT(text,
             ContainsSubstring(R"({mlc.dim_names = ["N"], mlc.name = "same", mlc.unsigned})"));
  CHECK_THAT(text,
             ContainsSubstring(R"({mlc.dim_names = [""], mlc.name = "twice", mlc.unsigned})"));
}

TEST_CASE("the inputs that decide a rank or an axis are asked for, and then checked") {
  const char *graph =
      "(float[2,2] x, int64[1] given) => (float[] y) { axes = Neg(given) y = ReduceSum(x, axes) }";
  CHECK_THAT(importError(13, graph), ContainsSubstring("ReduceSum 'y': its axes") &&
                                         ContainsSubstring("value of input 'given'") &&
                                         !ContainsSubstring("'x'"));
  CHECK_THAT(importError(13, "(float[N,2] x) => (float[] y) { y = Squeeze(x) }"),
             ContainsSubstring("shape of input 'x'"));
  CHECK_THAT(importError(13, "(float[] x) => (float[] y) { y = Abs(x) }"),
             ContainsSubstring("shape of input 'x'"));

  Model model(
      importText(13, graph, {.values = {{"given", {{1}, tensor("1xi64=1").bytes().str()}}}}),
      plain);
  requireClose(model.call(tensors({"2x2xf32=1,2,3,4", "1xi64=1"})), tensors({"2x1xf32=3,7"}));
  CHECK_THAT(model.failureOf(tensors({"2x2xf32=1", "1xi64=2"})), ContainsSubstring("compiled for"));
}

} // namespace
} // namespace mlc::test
