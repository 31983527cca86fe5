#include "compiler/sparse/passes.h"

#include "compiler/sparse/kernels/kernels.h"
#include "compiler/sparse/steps.h"
#include "compiler/sparse/types.h"
#include "compiler/support/steps.h"

using namespace mlir;

namespace mlc {

using namespace sparse;

void addSparseBoundaryPasses(OpPassManager &pm) {
  addStep(pm, "sparse-boundary", [](ModuleOp module) {
    for (func::FuncOp function : getSparseFunctions(module)) {
      if (failed(checkTypes(function)) || failed(packConstants(function)) ||
          failed(convertSignature(function)))
        return failure();
      // This early, what has to be computed densely still gets the dense kernels.
      if (failed(normalize(function)))
        return failure();
    }
    return success();
  });
}

void addSparseKernelFormationPasses(OpPassManager &pm, const Explainer &explainer) {
  addStep(pm, "form-sparse-kernels", [&](ModuleOp module) {
    sparse::formKernels(module, explainer);
    return success();
  });
}

void addSparseLoweringPasses(OpPassManager &pm) {
  addStep(pm, "lower-sparse", [](ModuleOp module) {
    for (func::FuncOp function : getSparseFunctions(module)) {
      if (failed(sparsify(function)))
        return failure();
      lowerForeachLoops(function);
      if (failed(lowerInsertions(function)) || failed(lowerToStorage(function)))
        return failure();
    }
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      checkArguments(function);
    return success();
  });
}

void addSparseKernelGenerationPasses(OpPassManager &pm, const Machine &machine) {
  addStep(pm, "generate-sparse-kernels", [&](ModuleOp module) {
    dispatchLaunches(module, machine, getGenerator());
    return success();
  });
}

} // namespace mlc
