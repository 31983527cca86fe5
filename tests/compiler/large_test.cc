// Tensors with more elements than 32 bits can count. The input is pages of zeros that are never
// written, so only the elementwise result takes memory.
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace mlc::test {
namespace {

constexpr int64_t rows = 65539, columns = 32769, count = rows * columns;
static_assert(count > int64_t{1} << 31);

constexpr llvm::StringRef functions = R"(
  func.func @sums(%x: !matrix) -> tensor<65539xi8> {
    %zeros = arith.constant dense<0> : tensor<65539xi8>
    %r = linalg.reduce { arith.addi } ins(%x : !matrix) outs(%zeros : tensor<65539xi8>)
        dimensions = [1]
    return %r : tensor<65539xi8>
  }
  func.func @element(%x: !matrix, %at: index) -> i8 {
    %flat = tensor.collapse_shape %x [[0, 1]] : !matrix into !flat
    %r = tensor.extract %flat[%at] : !flat
    return %r : i8
  }
  func.func @twice(%x: !matrix) -> !matrix {
    %r = arith.addi %x, %x : !matrix
    return %r : !matrix
  })";

TEST_CASE("a tensor has more than 2^31 elements") {
  bool isStatic = GENERATE(false, true);
  std::string types = isStatic ? "!matrix = tensor<65539x32769xi8> !flat = tensor<2147647491xi8>"
                               : "!matrix = tensor<65539x?xi8> !flat = tensor<?xi8>";
  Model model(types + functions.str());
  Tensor input = llvm::cantFail(Tensor::create({kDLInt, 8, 1}, {rows, columns}));
  const std::array<int64_t, 4> marked = {0, INT32_MAX, int64_t{INT32_MAX} + columns, count - 1};
  Tensor sums = llvm::cantFail(Tensor::create(input.type(), rows));
  for (int64_t at : marked) {
    input.setInteger(at, 21);
    sums.setInteger(at / columns, 21);
  }
  requireClose(model.call({input}, 0), {sums});
  requireClose(model.call({input, tensor("i64=" + std::to_string(count - 1))}, 1),
               tensors({"i8=21"}));
  if (isStatic)
    return;

  // Model::call would copy the result.
  DLTensor view = input.view();
  REQUIRE(mlcSessionCall(model.session(), 2, &view, 1, nullptr, 0) == MLC_OK);
  const DLTensor *result = mlcSessionResult(model.session(), 0);
  REQUIRE(result->shape[0] * result->shape[1] == count);
  for (int64_t at : marked)
    CHECK(static_cast<const int8_t *>(result->data)[at] == 42);
  CHECK(static_cast<const int8_t *>(result->data)[count - 2] == 0);
}

} // namespace
} // namespace mlc::test
