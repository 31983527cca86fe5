#include "compiler/simplify/passes.h"

#include "compiler/constants/fold_constants.h"
#include "compiler/simplify/steps.h"
#include "compiler/support/steps.h"
#include "compiler/target/target.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {

void addSimplifyPasses(OpPassManager &pm, const CompileOptions &options) {
  auto add = [&](StringRef name, const std::function<void(func::FuncOp)> &step) {
    addFunctionStep(pm, name, [step](func::FuncOp function) {
      // The steps rely on definitions coming before their uses, which branches do not promise.
      if (function.getBody().hasOneBlock())
        step(function);
      return success();
    });
  };
  auto mergeEqualOps = [&] { pm.addNestedPass<func::FuncOp>(createCSEPass()); };
  Target target = llvm::cantFail(Target::get(options.targetCpu));

  // One kind of operation, with no reshapes or views between.
  add("resolve-sizes", resolveSizes);
  add("normalize-generics", normalizeGenerics);
  addCleanup(pm);
  add("fold-swapped-halves", foldSwappedHalves);
  add("refine-axes", refineAxes);
  add("normalize-generics", normalizeGenerics);
  add("simplify-indices", simplifyIndices);

  // These read the graph as it was written, an operation at a time.
  add("simplify-scalars", simplifyScalars);
  if (!options.strictMath)
    add("narrow-variances", narrowVariances);
  add("use-integer-products", [=](func::FuncOp function) { useIntegerProducts(function, target); });
  add("normalize-generics", normalizeGenerics);
  add("push-slices-up", pushSlicesUp);
  mergeEqualOps();

  // These need whole chains, and make work for more fusion.
  add("fuse", fuseVariables);
  add("simplify-indices", simplifyIndices);
  add("normalize-generics", normalizeGenerics);
  add("reuse-maxima", reuseMaxima);
  add("hoist-invariants", hoistInvariants);
  add("reduce-divisions", reduceDivisions);
  if (!options.strictMath)
    add("sink-scales", sinkScales);
  add("fold-views", foldViews);
  add("choose-layouts", chooseLayouts);
  add("hoist-invariants", hoistInvariants);
  add("fuse", fuseVariables);
  add("join-gates", joinGates);

  // Constants are folded once, when they are fewest. That makes new splats, and plain weights.
  pm.addPass(createFoldConstantsPass());
  add("normalize-generics", normalizeGenerics);
  if (options.precision != Precision::F32)
    add("narrow-products",
        [=](func::FuncOp function) { narrowProducts(function, options, target); });
  addCleanup(pm);
  add("hoist-invariants", hoistInvariants);
  add("fuse", fuseAll);
  add("split-reductions", splitReductions);
  add("order-loops", orderLoops);
  add("resolve-sizes", resolveSizes);
  mergeEqualOps();
  add("index-gates", indexGates);
}

} // namespace mlc
