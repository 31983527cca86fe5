// The tuned kernels are chosen, and give what dense plain loops give.
#include "tests/sparse/support.h"

#include "llvm/ADT/StringExtras.h"
#include <catch2/generators/catch_generators_range.hpp>

#include <cmath>

using namespace mlc;
using namespace mlc::testing;

namespace {

fuzz::Setup setupFor(int seed) {
  std::vector<std::string> cpus = fuzz::getRunnableCpus();
  return {.threads = 1 + seed % 3 * 2, .cpu = cpus[seed / 2 % cpus.size()]};
}

// Runs `text` with $E as `format`, and as nothing for the oracle.
void requireKernel(const std::string &kernel, const std::string &text, Names names,
                   const std::string &format, const std::vector<io::Tensor> &inputs, int seed) {
  names["E"] = "";
  fuzz::Outcome expected = valueOf(fuzz::run(substitute(text, names), inputs, {.optimize = false}));
  names["E"] = format;
  INFO("seed " << seed << '\n' << substitute(text, names).substr(0, 1500));
  fuzz::Outcome actual = valueOf(fuzz::run(substitute(text, names), inputs, setupFor(seed)));
  CHECK_THAT(actual.kernels, ContainsSubstring(kernel));
  requireEqual(actual, expected);
}

const std::array formats = {
    csr,
    coo,
    encoding("(i, j) -> (i : dense, j : compressed)", ", posWidth = 32, crdWidth = 16"),
    encoding("(i, j) -> (i : compressed(nonunique), j : singleton(soa))", ", crdWidth = 32"),
    encoding("(i, j) -> (i : compressed(nonunique), j : singleton)", ", crdWidth = 8"),
};

// Empty rows at both ends, and one row that holds most entries.
io::Tensor skewedMatrix(std::mt19937 &random, int64_t rows, int64_t columns, DLDataType type) {
  io::Tensor matrix = randomTensor(random, {rows, columns}, 4);
  for (int64_t column = 0; column < columns; ++column) {
    matrix.elements<float>()[rows / 3 * columns + column] = 1;
    matrix.elements<float>()[column] = matrix.elements<float>()[(rows - 1) * columns + column] = 0;
  }
  return valueOf(matrix.convertTo(type));
}

std::string constantOf(const io::Tensor &tensor) {
  return "dense<\"0x" + llvm::toHex(tensor.bytes()) + "\">";
}

const std::string prunedLayer = R"(
  func.func @main(%x: tensor<$M x $K x f32>, %bias: tensor<$N x f32>, %e: tensor<$M x $N x f32>)
      -> tensor<$M x $N x f32> {
    %w = arith.constant $W : tensor<$K x $N x f32>
    %b = linalg.broadcast ins(%bias : tensor<$N x f32>) outs(%e : tensor<$M x $N x f32>) dimensions = [0]
    %y = linalg.matmul ins(%x, %w : tensor<$M x $K x f32>, tensor<$K x $N x f32>)
        outs(%b : tensor<$M x $N x f32>) -> tensor<$M x $N x f32>
    %r = linalg.max ins(%y, %e : tensor<$M x $N x f32>, tensor<$M x $N x f32>)
        outs(%e : tensor<$M x $N x f32>) -> tensor<$M x $N x f32>
    return %r : tensor<$M x $N x f32>
  })";

} // namespace

TEST_CASE("SpMM fuses its epilogue at any width") {
  int seed = GENERATE(Catch::Generators::range(0, 10));
  std::mt19937 random(seed);
  int64_t width = std::array{128, 2, 40, 7, 131, 33, 16, 300, 65, 9}[seed];
  DLDataType type = seed % 4 == 3 ? io::f64Type : io::f32Type;
  Names names = {{"T", io::typeName(type)},
                 {"N", seed % 3 == 2 ? "?" : std::to_string(width)},
                 {"D", "tensor<?x$N x $T>"}};
  requireKernel("spmm", R"(
    func.func @main(%a: tensor<?x?x$T$E>, %x: $D, %c: $D, %d: $D) -> $D {
      %y = linalg.matmul ins(%a, %x : tensor<?x?x$T$E>, $D) outs(%c : $D) -> $D
      %r = linalg.max ins(%y, %d : $D, $D) outs(%d : $D) -> $D
      return %r : $D
    })",
                names, formats[seed % formats.size()],
                {skewedMatrix(random, 256, 201, type),
                 randomTensor(random, {201, width}, 100, type),
                 randomTensor(random, {256, width}, 100, type),
                 randomTensor(random, {256, width}, 100, type)},
                seed);
}

TEST_CASE("SpMM streams a result that is larger than the caches") {
  std::mt19937 random(1);
  requireKernel("spmm", R"(
    func.func @main(%a: tensor<66000x2xf32$E>, %x: tensor<2x128xf32>) -> tensor<66000x128xf32> {
      %zeros = arith.constant dense<0.0> : tensor<66000x128xf32>
      %y = linalg.matmul ins(%a, %x : tensor<66000x2xf32$E>, tensor<2x128xf32>)
          outs(%zeros : tensor<66000x128xf32>) -> tensor<66000x128xf32>
      return %y : tensor<66000x128xf32>
    })",
                {}, csr,
                {randomTensor(random, {66000, 2}, 50), randomTensor(random, {2, 128}, 100)}, 1);
}

TEST_CASE("a dense matrix times a CSC one is an SpMM") {
  std::mt19937 random(1);
  requireKernel("spmm", R"(
    func.func @main(%x: tensor<11x50xf32>, %a: tensor<50x30xf32$E>, %c: tensor<11x30xf32>)
        -> tensor<11x30xf32> {
      %y = linalg.matmul ins(%x, %a : tensor<11x50xf32>, tensor<50x30xf32$E>)
          outs(%c : tensor<11x30xf32>) -> tensor<11x30xf32>
      return %y : tensor<11x30xf32>
    })",
                {}, csc,
                {randomTensor(random, {11, 50}, 100), randomTensor(random, {50, 30}, 20),
                 randomTensor(random, {11, 30}, 100)},
                0);
}

TEST_CASE("SpMV shares rows among threads") {
  int seed = GENERATE(Catch::Generators::range(0, 4));
  std::mt19937 random(seed);
  DLDataType type = seed % 2 ? io::f64Type : io::f32Type;
  requireKernel("spmv", R"(
    func.func @main(%a: tensor<?x?x$T$E>, %x: tensor<?x$T>, %c: tensor<?x$T>) -> tensor<?x$T> {
      %y = linalg.matvec ins(%a, %x : tensor<?x?x$T$E>, tensor<?x$T>) outs(%c : tensor<?x$T>) -> tensor<?x$T>
      return %y : tensor<?x$T>
    })",
                {{"T", io::typeName(type)}}, formats[seed],
                {skewedMatrix(random, 150, 15001, type), randomTensor(random, {15001}, 100, type),
                 randomTensor(random, {150}, 100, type)},
                seed + 1);
}

TEST_CASE("a product that a sparse matrix masks is computed only at its entries") {
  int seed = GENERATE(Catch::Generators::range(0, 5));
  std::mt19937 random(seed);
  int64_t depth = std::array{64, 3, 45, 130, 8}[seed];
  DLDataType type = seed == 3 ? io::f64Type : io::f32Type;
  Names names = {{"T", io::typeName(type)},
                 {"K", seed == 2 ? "?" : std::to_string(depth)},
                 {"S", "tensor<200x150x$T$E>"},
                 {"D", "tensor<200x150x$T>"},
                 {"R", seed % 2 ? "$D" : "$S"}};
  requireKernel("sddmm", R"(
    func.func @main(%s: $S, %a: tensor<200x$K x $T>, %b: tensor<$K x 150x$T>) -> $R {
      %zeros = arith.constant dense<0.0> : $D
      %p = linalg.matmul ins(%a, %b : tensor<200x$K x $T>, tensor<$K x 150x$T>) outs(%zeros : $D) -> $D
      %e = tensor.empty() : $R
      %r = linalg.mul ins(%p, %s : $D, $S) outs(%e : $R) -> $R
      return %r : $R
    })",
                names, formats[seed],
                {skewedMatrix(random, 200, 150, type),
                 randomTensor(random, {200, depth}, 100, type),
                 randomTensor(random, {depth, 150}, 100, type)},
                seed + 1);
}

TEST_CASE("a pruned weight gets the sparse kernel") {
  int seed = GENERATE(Catch::Generators::range(0, 8));
  std::mt19937 random(seed);
  int64_t rows = std::array{64, 33, 130, 1, 17, 70, 0, 9}[seed];
  int64_t depth = std::array{256, 301, 257, 1200}[seed % 4],
          columns = std::array{259, 256, 530}[seed % 3];
  bool dynamic = seed == 3 || seed >= 5;
  requireKernel("pruned_matmul", prunedLayer,
                {{"M", dynamic ? "?" : std::to_string(rows)},
                 {"K", std::to_string(depth)},
                 {"N", std::to_string(columns)},
                 {"W", constantOf(randomTensor(random, {depth, columns}, dynamic ? 1 : 4))}},
                "",
                {randomTensor(random, {rows, depth}, 100), randomTensor(random, {columns}, 100),
                 randomTensor(random, {rows, columns}, 100)},
                seed);
}

TEST_CASE("a pruned 1x1 convolution gets the sparse kernel") {
  std::mt19937 random(2);
  requireKernel("pruned_matmul", R"(
    func.func @main(%x: tensor<2x13x11x200xf32>) -> tensor<2x7x6x180xf32> {
      %w = arith.constant $W : tensor<180x1x1x200xf32>
      %zeros = arith.constant dense<0.0> : tensor<2x7x6x180xf32>
      %y = linalg.conv_2d_nhwc_fhwc {strides = dense<2> : tensor<2xi64>}
          ins(%x, %w : tensor<2x13x11x200xf32>, tensor<180x1x1x200xf32>)
          outs(%zeros : tensor<2x7x6x180xf32>) -> tensor<2x7x6x180xf32>
      return %y : tensor<2x7x6x180xf32>
    })",
                {{"W", constantOf(randomTensor(random, {180, 200}, 5))}}, "",
                {randomTensor(random, {2, 13, 11, 200}, 100)}, 1);
}

TEST_CASE("zero weights still spread a NaN, and a weight with few zeros stays dense") {
  int percent = GENERATE(5, 60);
  std::mt19937 random(3);
  std::vector<io::Tensor> inputs = {randomTensor(random, {64, 256}, 100),
                                    randomTensor(random, {256}, 100),
                                    randomTensor(random, {64, 256}, 100)};
  inputs[0].elements<float>()[5 * 256 + 77] = NAN;
  std::string model =
      substitute(prunedLayer, {{"M", "64"},
                               {"K", "256"},
                               {"N", "256"},
                               {"W", constantOf(randomTensor(random, {256, 256}, percent))}});
  fuzz::Outcome actual = valueOf(fuzz::run(model, inputs, {}));
  CHECK(llvm::StringRef(actual.kernels).contains("pruned_matmul") == (percent == 5));
  requireEqual(actual, valueOf(fuzz::run(model, inputs, {.optimize = false})));
}
