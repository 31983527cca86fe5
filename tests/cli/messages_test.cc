// What an error in a model says: its place, its source line and its sizes.
#include "tests/cli/shell.h"

#include <catch2/generators/catch_generators.hpp>

namespace mlc::test {
namespace {

const std::string product = "  %r = linalg.dot ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%c "
                            ": tensor<f32>) -> tensor<f32>";

std::string around(const std::string &line) {
  return "func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<f32>) -> tensor<f32> "
         "{\n" +
         line + "\n  return %r : tensor<f32>\n}\n";
}

TEST_CASE_METHOD(Shell, "a failed size check shows its sizes and its line, however it is run") {
  writeFile(folder / "m.mlir", around(product));
  std::string message = "mlc: m.mlir:2:8: the operands of linalg.dot differ in size: 41 and 5\n" +
                        product + "\n       ^\n";
  for (std::string command :
       {"mlc run m.mlir", "mlc run m.mlir", "mlc run m.mlir -O0", "mlc run m.mlir --shape=a=41",
        "mlc compile m.mlir -o m.so; rm m.mlir; mlc run m.so"}) {
    Outcome outcome = attempt(command + " --input=41xf32 --input=5xf32 --input=f32");
    CAPTURE(command);
    CHECK(outcome.status == 3);
    CHECK(outcome.err == message);
  }
}

TEST_CASE_METHOD(Shell, "the compiler's errors show their line, whatever location the text gives") {
  auto [given, origin] =
      GENERATE(table<std::string, std::string>({{"", ""},
                                                {" loc(unknown)", ""},
                                                {" loc(\"net.py\":7:1)", "net.py:7:1: "},
                                                {" loc(\"layer)\"(\"net.py\":7:1))", "layer): "}}));
  std::string line = "  %r = func.call @outside() : () -> tensor<f32>" + given;
  writeFile(folder / "m.mlir", around(line) + "func.func private @outside() -> tensor<f32>");
  fails("mlc run m.mlir", 2, "m.mlir:2:8: " + origin + "@outside has no body");
  fails("mlc run m.mlir", 2, "\n" + line + "\n       ^\n");
}

TEST_CASE_METHOD(Shell, "a remark on an error stands above its source line") {
  writeFile(folder / "m.mlir", R"(func.func @main(%n: index) -> f32 {
  %b = memref.alloc(%n, %n) : memref<?x?xf32>
  %zero = arith.constant 0 : index
  %r = memref.load %b[%zero, %zero] : memref<?x?xf32>
  return %r : f32
})");
  fails("mlc run m.mlir -O0 --input=i64=100000000", 3, " bytes)\n  %b = memref.alloc");
}

TEST_CASE_METHOD(Shell, "a failed size check in ONNX shows its sizes") {
  auto [graph, inputs, message] = GENERATE(table<std::string, std::string, std::string>({
      {"(float[N] a, float[M] b) => (float[] y) { y = Add(a, b) }", "41xf32 --input=5xf32",
       "Add 'y': sizes N=41 and M=5 do not broadcast\n"},
      {"(float[2,?] a, float[5,3] b) => (float[] y) { y = MatMul(a, b) }",
       "2x41xf32 --input=5x3xf32", "sizes disagree: 41 and 5\n"},
      {"(float[N] a, float[N] b) => (float[] y) { y = Add(a, b) }", "41xf32 --input=5xf32",
       "'a' and 'b' differ in the dimension 'N': 41 and 5\n"},
      {"(float[N] a) => (float[] y) <int64[2] s = {2, 3}> { y = Reshape(a, s) }", "41xf32",
       "N=41 and 6\n"},
      {"(float[N] a) => (float[] y, float[] z) <int64[2] s = {2, 3}> { y, z = Split(a, s) }",
       "41xf32", "parts of sizes [2, 3] do not make up N=41\n"},
      {"(float[N] a) => (float[] y, int64[] i) <int64[1] k = {41}> { y, i = TopK(a, k) }", "5xf32",
       "k is larger than the axis: 41 and N=5\n"},
      {"(float[1,1,W] a, float[1,1,41] w) => (float[] y) { y = Conv(a, w) }",
       "1x1x5xf32 --input=1x1x41xf32", "the kernel is larger than the padded input: 41 and W=5"},
      {"(float[N] a) => (float[] y) <int64 i = {-41}> { y = Gather(a, i) }", "5xf32",
       "an index is out of range for size N=5: -41\n"},
      {"(float[5] a, int64[K] i) => (float[] y) { y = Gather(a, i) }", "5xf32 --input=2xi64=41",
       "an index is out of range for size 5\n"},
  }));
  writeFile(folder / "m.onnxtxt", "<ir_version: 10, opset_import: [\"\" : 21]> main " + graph);
  for (const char *level : {"-O0", "-O2"})
    fails("mlc run m.onnxtxt --input=" + inputs + " " + level, 3, message);
}

} // namespace
} // namespace mlc::test
