#include "compiler/simplify/passes.h"

#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {
namespace {

// Runs one step, under its own name in timings and dumps.
class StepPass : public PassWrapper<StepPass, OperationPass<func::FuncOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  StepPass(StringRef name, std::function<void(func::FuncOp)> step)
      : name(name), step(std::move(step)) {}

  StringRef getName() const override { return name; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<affine::AffineDialect, arith::ArithDialect, linalg::LinalgDialect,
                    math::MathDialect, tensor::TensorDialect>();
  }

  void runOnOperation() override {
    // The steps rely on definitions coming before their uses, which branches do not promise.
    if (getOperation().getBody().hasOneBlock())
      step(getOperation());
  }

private:
  StringRef name;
  std::function<void(func::FuncOp)> step;
};

} // namespace

void addSimplifyPasses(OpPassManager &pm, const CompileOptions &options) {
  auto add = [&](StringRef name, std::function<void(func::FuncOp)> step) {
    pm.addNestedPass<func::FuncOp>(std::make_unique<StepPass>(name, std::move(step)));
  };
  auto cleanUp = [&] {
    pm.addNestedPass<func::FuncOp>(createCanonicalizerPass());
    pm.addNestedPass<func::FuncOp>(createCSEPass());
  };

  // One kind of operation, and no reshapes between.
  add("resolve-sizes", resolveSizes);
  add("normalize-generics", normalizeGenerics);
  cleanUp();
  add("fold-swapped-halves", foldSwappedHalves);
  add("refine-axes", refineAxes);
  add("normalize-generics", normalizeGenerics);
  add("simplify-indices", simplifyIndices);

  // These read the graph as it was written, an operation at a time.
  add("simplify-scalars", simplifyScalars);
  add("narrow-variances", narrowVariances);
  add("normalize-generics", normalizeGenerics);
  add("push-slices-up", pushSlicesUp);
  pm.addNestedPass<func::FuncOp>(createCSEPass());

  add("fuse", fuseVariables);
  add("simplify-indices", simplifyIndices);
  add("normalize-generics", normalizeGenerics);
  add("reuse-maxima", reuseMaxima);
  add("reduce-divisions", reduceDivisions);
  add("sink-scales", sinkScales);
  add("fold-views", foldViews);
  add("choose-layouts", chooseLayouts);
  add("hoist-invariants", hoistInvariants);
  add("fuse", fuseVariables);

  // Folding makes new splats, and leaves some constant work that can now fuse.
  add("normalize-generics", normalizeGenerics);
  cleanUp();
  add("hoist-invariants", hoistInvariants);
  add("fuse", fuseAll);
  add("order-loops", orderLoops);
  add("resolve-sizes", resolveSizes);
  pm.addNestedPass<func::FuncOp>(createCSEPass());
}

} // namespace mlc
