#include "compiler/lower/passes.h"

#include "compiler/lower/steps.h"
#include "compiler/support/steps.h"

#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {

void addLoopPasses(OpPassManager &pm, const CompileOptions &options) {
  addPassesIfAny(pm, "linalg", isOneOf<linalg::LinalgOp>, [](OpPassManager &passes) {
    passes.addNestedPass<func::FuncOp>(createConvertLinalgToLoopsPass());
  });
  addPassesIfAny(pm, "forall", isOneOf<scf::ForallOp>, [](OpPassManager &passes) {
    passes.addNestedPass<func::FuncOp>(createForallToForLoopPass());
  });
  addPassesIfAny(pm, "vectors", isFrom<vector::VectorDialect>, [](OpPassManager &passes) {
    OpPassManager &functions = passes.nest<func::FuncOp>();
    functions.addPass(vector::createLowerVectorMaskPass());
    functions.addPass(vector::createLowerVectorMultiReductionPass());
    functions.addPass(createConvertVectorToSCFPass());
  });
  if (options.planArena)
    addFunctionStep(pm, "plan-arena", planArena);
  addStep(pm, "outline-element-loops", outlineElementLoops);
}

void addAbiPasses(OpPassManager &pm, ModelInfo &info) {
  addStep(pm, "lower-to-abi", [&](ModuleOp module) { return lowerToAbi(module, info); });
  addPassesIfAny(pm, "reshapes", isOneOf<memref::ReshapeOp>, [](OpPassManager &passes) {
    passes.addNestedPass<func::FuncOp>(memref::createExpandOpsPass());
  });
  addFunctionStep(pm, "lower-views", lowerViews);
  pm.addNestedPass<func::FuncOp>(createCSEPass());
  addStep(pm, "split-into-units", splitIntoUnits);
}

} // namespace mlc
