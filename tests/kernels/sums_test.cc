// Long sums against their true values, in every kind of kernel and in plain loops. Equal terms are
// the worst case, since one accumulator rounds them all the same way.
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>

using namespace mlc;
using namespace mlc::test;

namespace {

constexpr const char *sum = "%r = arith.addf %s, %a : f32";
constexpr float term = 0.7F;
// What blocks of 64 and of 768 terms leave.
constexpr double sumError = 1e-6, productError = 1e-5;

Tensor flat(DLDataType type, llvm::ArrayRef<int64_t> shape, double value) {
  Tensor tensor = llvm::cantFail(Tensor::create(type, shape));
  for (int64_t i = 0, count = tensor.elementCount(); i < count; ++i)
    tensor.setNumber(i, value);
  return tensor;
}

Tensors flatInputs(const Program &program, double value = term) {
  Tensors inputs;
  for (const auto &[shape, element] : program.inputs)
    inputs.push_back(flat(io::parseTypeName(element).value_or(io::f32Type), shape, value));
  return inputs;
}

void requireAll(const std::string &text, const Tensors &inputs, double expected, double error) {
  for (const CompileOptions &options : {CompileOptions(), plain}) {
    CAPTURE(options.optimize);
    Tensors actual = Model(text, options).call(inputs);
    requireClose(actual, {flat(actual[0].type(), actual[0].shape(), expected)},
                 {.absolute = 0, .relative = error, .ofLargest = 0});
  }
}

} // namespace

TEST_CASE("a long sum does not drift, along any axis") {
  auto [layout, y, x] = GENERATE(table<std::string, int64_t, int64_t>(
      {{"yxc", 301, 299}, {"cyx", 301, 299}, {"ycx", 30011, 3}, {"ycx", 3, 30011}}));
  std::string open = GENERATE("", "yx");
  CAPTURE(layout, y, x, open);
  Program p({{'y', y}, {'x', x}, {'c', 19}}, open);
  std::string text = p.finish(p.reduce("c", "yx", {p.input(layout)}, sum));
  requireAll(text, flatInputs(p), static_cast<double>(y * x) * term, sumError);
}

TEST_CASE("every spelling of a sum is blocked") {
  auto [body, factor] = GENERATE(table<std::string, double>(
      {{"%r = arith.subf %s, %a : f32", -1},
       {"%r = math.fma %a, %a, %s : f32", term},
       {"%t = arith.addf %a, %s : f32\n%r = arith.addf %t, %a : f32", 2},
       {"%c = arith.cmpf ord, %a, %a : f32\n%t = arith.addf %s, %a : f32\n"
        "%r = arith.select %c, %t, %s : f32",
        1}}));
  CAPTURE(body);
  Program p({{'k', 100003}, {'c', 9}});
  std::string text = p.finish(p.reduce("c", "k", {p.input("kc")}, body));
  requireAll(text, flatInputs(p), 100003.0 * term * factor, 2 * sumError);
}

TEST_CASE("a recurrence that only looks like a sum keeps its order") {
  std::string body = GENERATE("%r = arith.subf %a, %s : f32",
                              "%t = arith.addf %s, %a : f32\n%c = arith.cmpf olt, %t, %a : f32\n"
                              "%r = arith.select %c, %a, %t : f32");
  Program p({{'k', 1001}, {'c', 9}});
  checkAgreement(p, p.reduce("c", "k", {p.input("kc")}, body));
}

TEST_CASE("sums of other widths do not drift") {
  auto [element, error] =
      GENERATE(table<std::string, double>({{"f16", 0}, {"bf16", 0}, {"f64", 1e-14}}));
  CAPTURE(element);
  Program p({{'k', 65536}, {'c', 9}});
  std::string text = p.finish(p.reduce("c", "k", {p.input("kc", element)},
                                       "%r = arith.addf %s, %a : " + element, "0.0", element));
  Tensors inputs = flatInputs(p);
  requireAll(text, inputs, 65536 * inputs[0].number(0), error);
}

TEST_CASE("a long product does not drift") {
  int64_t m = GENERATE(1, 13), n = GENERATE(1, 35);
  std::string open = GENERATE("", "k");
  CAPTURE(m, n, open);
  Program p({{'m', m}, {'n', n}, {'k', 50021}}, open);
  std::string text = p.finish(p.contract("mn", "k", p.input("mk"), p.input("kn")));
  requireAll(text, flatInputs(p), 50021.0 * term * term, productError);
}

TEST_CASE("a row of a long product has the same bits alone and among others") {
  Program p({{'m', 50}, {'n', 32}, {'k', 9000}}, "m");
  auto product = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  checkAgreement(p, product);
  Model model(p.finish(product));
  Tensors all = model.seededInputs(1, 50);
  Tensor alone = model.call({flat(io::f32Type, 1, 0), all[1].slice(49).reshaped({1, 9000})})[0];
  CHECK((alone.bytes() == model.call(all)[0].slice(49).bytes()));
}

TEST_CASE("a long convolution is blocked along its channels or its taps") {
  int64_t channels = GENERATE(300, 1030);
  Program p(
      {{'y', 3}, {'x', 5}, {'h', 7}, {'w', 9}, {'i', 5}, {'j', 5}, {'c', channels}, {'f', 17}});
  checkAgreement(p, p.contract("yxf", "ijc", {p.input("hwc"), "y+i, x+j, c"}, p.weight("ijcf")));
}

TEST_CASE("a long sum keeps infinities, and the sign of zero") {
  std::string element = GENERATE("f32", "f64"), layout = GENERATE("kc", "ck");
  CAPTURE(element, layout);
  Program p({{'k', 5000}, {'c', 9}});
  std::string text = p.finish(p.reduce("c", "k", {p.input(layout, element)},
                                       "%r = arith.addf %s, %a : " + element, "-0.0", element));
  requireAll(text, flatInputs(p, -INFINITY), -INFINITY, 0);
  // Each block of these is finite.
  requireAll(text, flatInputs(p, element == "f32" ? 1e36 : 1e306), INFINITY, 0);
  for (const CompileOptions &options : {CompileOptions(), plain})
    CHECK(std::signbit(Model(text, options).call(flatInputs(p, -0.0))[0].number(0)));
}

TEST_CASE("long sums in buffers and in constants do not drift") {
  requireAll(R"(func.func @main(%x: memref<100000xf32>) -> memref<f32> {
    %zero = arith.constant 0.0 : f32
    %sum = memref.alloc() : memref<f32>
    linalg.fill ins(%zero : f32) outs(%sum : memref<f32>)
    linalg.dot ins(%x, %x : memref<100000xf32>, memref<100000xf32>) outs(%sum : memref<f32>)
    return %sum : memref<f32> })",
             {flat(io::f32Type, 100000, term)}, 1e5 * term * term, sumError);
  requireAll(R"(func.func @main() -> tensor<f32> {
    %x = arith.constant dense<0.7> : tensor<100000xf32>
    %zero = arith.constant dense<0.0> : tensor<f32>
    %sum = linalg.reduce { arith.addf } ins(%x : tensor<100000xf32>) outs(%zero : tensor<f32>)
        dimensions = [0]
    return %sum : tensor<f32> })",
             {}, 1e5 * term, sumError);
}

TEST_CASE("a long row of a sparse matrix does not drift") {
  std::string levels = GENERATE("i : dense, j : compressed", "j : dense, i : compressed");
  int64_t columns = GENERATE(1, 20);
  CAPTURE(levels, columns);
  std::string text = llvm::formatv(R"(#S = #sparse_tensor.encoding<{{map = (i, j) -> ({0})}>
    func.func @main(%a: tensor<2x50000xf32>, %x: tensor<50000x{1}xf32>) -> tensor<2x{1}xf32> {{
      %s = sparse_tensor.convert %a : tensor<2x50000xf32> to tensor<2x50000xf32, #S>
      %zero = arith.constant dense<0.0> : tensor<2x{1}xf32>
      %y = linalg.matmul ins(%s, %x : tensor<2x50000xf32, #S>, tensor<50000x{1}xf32>)
          outs(%zero : tensor<2x{1}xf32>) -> tensor<2x{1}xf32>
      return %y : tensor<2x{1}xf32> })",
                                   levels, columns);
  requireAll(text, {flat(io::f32Type, {2, 50000}, term), flat(io::f32Type, {50000, columns}, term)},
             5e4 * term * term, sumError);
}
