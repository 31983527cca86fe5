#include "compiler/simplify/passes.h"

#include "compiler/simplify/steps.h"
#include "compiler/support/steps.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {

// `prepare` has left each function one block, so definitions come before their uses.
static void addRewrite(OpPassManager &pm, StringRef name, void (*step)(func::FuncOp)) {
  addFunctionStep(pm, name, [step](func::FuncOp function) {
    step(function);
    return success();
  });
}

static void mergeEqualOps(OpPassManager &pm) { pm.addNestedPass<func::FuncOp>(createCSEPass()); }

void addSimplifyPasses(OpPassManager &pm, const CompileOptions &options,
                       PlainCompiler compileConstants) {
  auto add = [&](StringRef name, void (*step)(func::FuncOp)) { addRewrite(pm, name, step); };

  // One kind of operation, with no reshapes or views between.
  add("resolve-sizes", resolveSizes);
  add("normalize-generics", normalizeGenerics);
  addCleanup(pm);
  add("find-block-weights", findBlockWeights);
  add("fold-swapped-halves", foldSwappedHalves);
  add("refine-axes", refineAxes);
  add("normalize-generics", normalizeGenerics);
  add("simplify-indices", simplifyIndices);

  // These read the graph as it was written, an operation at a time.
  add("simplify-scalars", simplifyScalars);
  if (!options.strictMath)
    add("narrow-variances", narrowVariances);
  add("use-integer-products", useIntegerProducts);
  add("normalize-generics", normalizeGenerics);
  add("push-slices-up", pushSlicesUp);
  mergeEqualOps(pm);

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
  add("settle-quantized-weights", settleQuantizedWeights);
  // The narrow precisions start from f32.
  if (options.precision == Precision::F32)
    add("widen-weights-late", widenWeightsLate);

  // Constants are folded once, when they are fewest. That makes new splats, and plain weights.
  addStep(pm, "fold-constants",
          [=](ModuleOp module) { return foldConstants(module, compileConstants); });
  add("normalize-generics", normalizeGenerics);
  addFinalFusion(pm);
  add("index-gates", indexGates);
}

void addFinalFusion(OpPassManager &pm) {
  addCleanup(pm);
  addRewrite(pm, "prune-inputs", pruneAllInputs);
  addRewrite(pm, "hoist-invariants", hoistInvariants);
  addRewrite(pm, "fuse-all", fuseAll);
  addRewrite(pm, "split-reductions", splitReductions);
  addRewrite(pm, "order-loops", orderLoops);
  addRewrite(pm, "resolve-sizes", resolveSizes);
  mergeEqualOps(pm);
}

void addNormalFormCheck(OpPassManager &pm) {
  addFunctionStep(pm, "check-normal-form", checkNormalForm);
}

} // namespace mlc
