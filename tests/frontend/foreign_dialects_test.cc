// What torch-mlir and JAX leave beside linalg.
#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Literals = std::vector<std::string>;

std::string loadText(const std::string &text) { return load(Folder().write("model.mlir", text)); }

void expectResults(const std::string &text, const Literals &inputs, const Literals &results) {
  for (const CompileOptions &options : {CompileOptions(), plain})
    requireClose(Model(loadText(text), options).call(tensors(inputs)), tensors(results));
}

TEST_CASE("tm_tensor.scan") {
  auto scan = [](const std::string &isInclusive, const std::string &operation) {
    return R"(!all = tensor<2x?xf32>
      func.func @main(%x: !all, %start: tensor<2xf32>) -> (!all, tensor<2xf32>) {
        %y:2 = tm_tensor.scan dimension(1) inclusive()" +
           isInclusive + R"() ins(%x : !all) outs(%x, %start : !all, tensor<2xf32>) {
        ^bb0(%a: f32, %b: f32):
          %r = arith.)" +
           operation + R"( %a, %b : f32
          tm_tensor.yield %r : f32
        } -> !all, tensor<2xf32>
        return %y#0, %y#1 : !all, tensor<2xf32>
      })";
  };
  const Literals inputs{"2x3xf32=1,2,3,4,5,6", "2xf32=10,20"};
  expectResults(scan("true", "addf"), inputs, {"2x3xf32=1,3,6,4,9,15", "2xf32=6,15"});
  expectResults(scan("false", "subf"), inputs, {"2x3xf32=10,9,7,20,16,11", "2xf32=7,11"});
}

TEST_CASE("tm_tensor.sort is stable, and only what a slice takes of it is sorted") {
  std::string text = R"(
    func.func @main(%x: tensor<100xf32>, %i: tensor<100xi64>) -> tensor<3xi64> {
      %y:2 = tm_tensor.sort dimension(0) outs(%x, %i : tensor<100xf32>, tensor<100xi64>) {
      ^bb0(%a: f32, %b: f32, %c: i64, %d: i64):
        %r = arith.cmpf oge, %a, %b : f32
        tm_tensor.yield %r : i1
      } -> tensor<100xf32>, tensor<100xi64>
      %top = tensor.extract_slice %y#1[0] [3] [1] : tensor<100xi64> to tensor<3xi64>
      return %top : tensor<3xi64>
    })";
  CHECK_THAT(kernelsOf(loadText(text), {}), ContainsSubstring("top-k"));
  std::string keys = "100xf32=1,7,nan,7", places = "100xi64=10,11,12,13";
  for (int i = 4; i < 100; ++i)
    keys += ",0", places += ",0";
  expectResults(text, {keys, places}, {"3xi64=12,11,13"});
}

TEST_CASE("tm_tensor.topk and scatter") {
  std::string text = R"(
    func.func @main(%x: tensor<2x3xf32>, %i: tensor<2x1xi64>) -> (tensor<2x1xi32>, tensor<2x3xf32>) {
      %v = tensor.empty() : tensor<2x1xf32>
      %p = tensor.empty() : tensor<2x1xi32>
      %least:2 = tm_tensor.topk dimension(1) ins(%x : tensor<2x3xf32>) outs(%v, %p : tensor<2x1xf32>, tensor<2x1xi32>) {
      ^bb0(%a: f32, %b: f32):
        %r = arith.cmpf olt, %a, %b : f32
        tm_tensor.yield %r : i1
      } -> tensor<2x1xf32>, tensor<2x1xi32>
      %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
          ins(%x, %i : tensor<2x3xf32>, tensor<2x1xi64>) outs(%x : tensor<2x3xf32>) {
      ^bb0(%update: f32, %old: f32):
        %r = arith.subf %old, %update : f32
        tm_tensor.yield %r : f32
      } -> tensor<2x3xf32>
      return %least#1, %y : tensor<2x1xi32>, tensor<2x3xf32>
    })";
  expectResults(text, {"2x3xf32=2,1,1,4,5,3", "2x1xi64=1,1"},
                {"2x1xi32=1,2", "2x3xf32=2,1,1,-2,-1,-1"});
  CHECK_THAT(Model(loadText(text)).failureOf(tensors({"2x3xf32=0", "2x1xi64=0,2"})),
             ContainsSubstring("out of range"));
}

TEST_CASE("tm_tensor.attention reaches attention's kernels") {
  std::string text = R"(!t = tensor<1x2x4xf32>
    func.func @main(%q: !t, %k: !t, %v: !t, %mask: tensor<1x2x2xi1>) -> !t {
      %y = tm_tensor.attention ins(%q, %k, %v, %mask : !t, !t, !t, tensor<1x2x2xi1>) outs(%q : !t) -> !t
      return %y : !t
    })";
  CHECK_THAT(kernelsOf(loadText(text), {}), ContainsSubstring("attention"));
  // The first query's scores are 0 and log 3.
  expectResults(text,
                {"1x2x4xf32=1", "1x2x4xf32=0,0,0,0,2.1972246,0,0,0", "1x2x4xf32=4,0,0,0,0,4,0,0",
                 "1x2x2xi1=1,1,0,0"},
                {"1x2x4xf32=1,3,0,0,0,0,0,0"});
}

TEST_CASE("stablehlo.scatter drops a window that does not fit") {
  expectResults(R"(
    func.func @main(%x: tensor<2x4xi32>, %i: tensor<2x2x1xi32>, %u: tensor<2x2x2xi32>) -> tensor<2x4xi32> {
      %y = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [2],
          input_batching_dims = [0], scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1],
          index_vector_dim = 2>}> ({
      ^bb0(%old: tensor<i32>, %update: tensor<i32>):
        %empty = tensor.empty() : tensor<i32>
        %r = linalg.add ins(%old, %update : tensor<i32>, tensor<i32>) outs(%empty : tensor<i32>) -> tensor<i32>
        stablehlo.return %r : tensor<i32>
      }) : (tensor<2x4xi32>, tensor<2x2x1xi32>, tensor<2x2x2xi32>) -> tensor<2x4xi32>
      return %y : tensor<2x4xi32>
    })",
                {"2x4xi32=100", "2x2x1xi32=0,1,3,2", "2x2x2xi32=1,2,3,4,5,6,7,8"},
                {"2x4xi32=101,105,104,100,100,100,107,108"});
}

TEST_CASE("tm_tensor.scan of nothing ends where it starts") {
  std::string text = R"(
    func.func @main(%x: tensor<?xi32>, %start: tensor<i32>) -> tensor<i32> {
      %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<?xi32>)
          outs(%x, %start : tensor<?xi32>, tensor<i32>) {
      ^bb0(%a: i32, %b: i32):
        %sum = arith.addi %a, %b : i32
        tm_tensor.yield %sum : i32
      } -> tensor<?xi32>, tensor<i32>
      return %y#1 : tensor<i32>
    })";
  expectResults(text, {"0xi32=", "i32=9"}, {"i32=9"});
  expectResults(text, {"2xi32=3,4", "i32=9"}, {"i32=7"});
}

TEST_CASE("stablehlo.sort inside stablehlo.while") {
  expectResults(R"(
    func.func @main(%x: tensor<3xi32>, %go: tensor<i1>) -> tensor<3xi32> {
      %y:2 = stablehlo.while(%v = %x, %more = %go) : tensor<3xi32>, tensor<i1>
      cond {
        stablehlo.return %more : tensor<i1>
      } do {
        %sorted = "stablehlo.sort"(%v) <{dimension = 0 : i64}> ({
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %r = arith.cmpi slt, %a, %b : tensor<i32>
          "stablehlo.return"(%r) : (tensor<i1>) -> ()
        }) : (tensor<3xi32>) -> tensor<3xi32>
        %stop = arith.constant dense<false> : tensor<i1>
        stablehlo.return %sorted, %stop : tensor<3xi32>, tensor<i1>
      }
      return %y#0 : tensor<3xi32>
    })",
                {"3xi32=5,-1,2", "i1=1"}, {"3xi32=-1,2,5"});
}

TEST_CASE(
    "stablehlo.case takes its last branch for any other index, and may give unsigned integers") {
  std::string text = R"(
    func.func @main(%which: tensor<i32>, %x: tensor<2xi32>) -> tensor<2xi32> {
      %y = "stablehlo.case"(%which) ({
        %same = builtin.unrealized_conversion_cast %x : tensor<2xi32> to tensor<2xui32>
        stablehlo.return %same : tensor<2xui32>
      }, {
        %sum = arith.addi %x, %x : tensor<2xi32>
        %twice = builtin.unrealized_conversion_cast %sum : tensor<2xi32> to tensor<2xui32>
        stablehlo.return %twice : tensor<2xui32>
      }) : (tensor<i32>) -> tensor<2xui32>
      %r = builtin.unrealized_conversion_cast %y : tensor<2xui32> to tensor<2xi32>
      return %r : tensor<2xi32>
    })";
  expectResults(text, {"i32=0", "2xi32=3,4"}, {"2xi32=3,4"});
  for (std::string which : {"i32=1", "i32=-1", "i32=7"})
    expectResults(text, {which, "2xi32=3,4"}, {"2xi32=6,8"});
}

TEST_CASE("a malformed foreign operation is an error at its place") {
  auto error = [](const std::string &operation) {
    return loadError(Folder().write("model.mlir", "func.func @f(%x: tensor<3xi32>) {\n" +
                                                      operation + "\nreturn }"));
  };
  CHECK_THAT(error(R"(%y = "stablehlo.sort"(%x) : (tensor<3xi32>) -> tensor<3xi32>)"),
             ContainsSubstring("model.mlir:2:6: stablehlo.sort: it needs a body"));
  CHECK_THAT(error(R"("stablehlo.while"() : () -> ())"), ContainsSubstring("needs a condition"));
  CHECK_THAT(error("%y = tm_tensor.sort dimension(4) outs(%x : tensor<3xi32>) -> tensor<3xi32>"),
             ContainsSubstring("axis 4 is out of range"));
}

} // namespace
} // namespace mlc::test
