// The pipeline frees the weights that it has made, once they are packed.
#include "compiler/constants/constants.h"
#include "compiler/opt/run_steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Parser/Parser.h"

#include <catch2/catch_test_macros.hpp>

using namespace mlc;
using namespace mlir;

TEST_CASE("a folded weight is freed once it is packed, and a folded addend is kept") {
  std::unique_ptr<MLIRContext> context = createContext();
  context->disableMultithreading();
  auto module = parseSourceString<ModuleOp>(R"(
    func.func @main(%x: tensor<64x128xf32> {mlc.name = "x"}) -> (tensor<64x128xf32> {mlc.name = "y"}) {
      %w = tensor.generate {
      ^bb0(%k: index, %n: index):
        %sum = arith.addi %k, %n : index
        %whole = arith.index_cast %sum : index to i32
        %real = arith.sitofp %whole : i32 to f32
        %v = math.cos %real : f32
        tensor.yield %v : f32
      } : tensor<128x128xf32>
      %part = tensor.extract_slice %w[0, 0] [64, 128] [1, 1] : tensor<128x128xf32> to tensor<64x128xf32>
      %addend = math.exp %part : tensor<64x128xf32>
      %y = linalg.matmul ins(%x, %w : tensor<64x128xf32>, tensor<128x128xf32>) outs(%addend : tensor<64x128xf32>) -> tensor<64x128xf32>
      return %y : tensor<64x128xf32>
    })",
                                            context.get());
  REQUIRE(module);
  auto run = [&](const StepRequest &request) {
    REQUIRE(llvm::toString(runSteps(*module, {}, request, llvm::nulls())).empty());
  };

  run({.through = "quantize"});
  std::map<int64_t, ArrayRef<char>> byRows;
  module->walk([&](arith::ConstantOp constant) {
    if (isStoredConstant(constant))
      byRows[cast<ShapedType>(constant.getType()).getDimSize(0)] = getStoredBytes(constant);
  });
  REQUIRE(byRows.size() == 2);
  auto middleOf = [&](int64_t rows) {
    return reinterpret_cast<const float *>(byRows[rows].data())[rows / 2 * 128];
  };
  CHECK(middleOf(128) != 0);
  run({.steps = {"kernels"}});
  CHECK(middleOf(128) == 0);
  CHECK(middleOf(64) != 0);
}
