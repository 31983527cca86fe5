#include "compiler/prepare/passes.h"

#include "compiler/prepare/steps.h"
#include "compiler/prepare/widen_sums.h"
#include "compiler/support/steps.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {
namespace {

void addTosaConversion(OpPassManager &pm) {
  pm.addPass(createTosaToMLProgram());
  pm.addPass(createTosaToSCFPass());
  tosa::addTosaToLinalgPasses(pm, {}, {}, std::nullopt);
  pm.addPass(createTosaToArithPass({.includeApplyRescale = true}));
  pm.addPass(createTosaToTensorPass());
}

bool isAffineStatement(Operation *op) {
  return isFrom<affine::AffineDialect>(op) && (op->getNumRegions() != 0 || !isPure(op));
}

LogicalResult requireOneBlock(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(function.front().getTerminator()))
    return emitError(function.getLoc()) << "@" << function.getName() << " may never return";
  return success();
}

LogicalResult readSignature(func::FuncOp function, ModelInfo &info) {
  if (!function.isPublic())
    return success();
  auto describe = [&](TypeRange types, ArrayAttr attributes, std::vector<ValueInfo> &values) {
    for (auto [index, type] : llvm::enumerate(types)) {
      auto own = attributes ? cast<DictionaryAttr>(attributes[index]) : nullptr;
      if (own && own.contains(globalAttrName))
        continue;
      FailureOr<ValueInfo> value = describeValue(function.getLoc(), type, own);
      if (failed(value))
        return false;
      values.push_back(std::move(*value));
    }
    return true;
  };
  FunctionInfo &entry = info.functions.emplace_back(FunctionInfo{function.getName().str()});
  return success(describe(function.getArgumentTypes(), function.getArgAttrsAttr(), entry.inputs) &&
                 describe(function.getResultTypes(), function.getResAttrsAttr(), entry.results));
}

} // namespace

void addPreparePasses(OpPassManager &pm, const CompileOptions &options, ModelInfo &info) {
  addStep(pm, "isolate-entry-functions", isolateEntryFunctions);
  addPassesIfAny(pm, "tosa", isFrom<tosa::TosaDialect>, addTosaConversion);

  // Globals and buffers are followed through scf alone.
  addPassesIfAny(pm, "affine", isAffineStatement,
                 [](OpPassManager &passes) { passes.addPass(createLowerAffinePass()); });
  addPassesIfAny(
      pm, "branches", [](Operation *op) { return op->getNumSuccessors() != 0; },
      [](OpPassManager &passes) {
        passes.addPass(createCanonicalizerPass());
        passes.addPass(createLiftControlFlowToSCFPass());
      });
  addPassesIfAny(pm, "inline", isOneOf<func::CallOp, func::CallIndirectOp>,
                 [](OpPassManager &passes) { passes.addPass(createInlinerPass()); });
  addPassesIfAny(
      pm, "unused-functions",
      [](Operation *op) { return isa<func::FuncOp>(op) && !cast<func::FuncOp>(op).isPublic(); },
      [](OpPassManager &passes) { passes.addPass(createSymbolDCEPass()); });
  addFunctionStep(pm, "require-one-block", requireOneBlock);

  addFunctionStep(pm, "adapt-memref-signature", adaptMemRefSignature);
  addStep(pm, "pin-shapes", [&](ModuleOp module) { return pinShapes(module, options); });
  addStep(pm, "slice-results", [&](ModuleOp module) { return sliceResults(module, options); });
  addStep(pm, "thread-globals", [&](ModuleOp module) { return threadGlobals(module, info); });
  addStep(pm, "bind-states", [&](ModuleOp module) { return bindStates(module, options, info); });

  addFunctionStep(pm, "decompose", decompose);
  addFunctionStep(pm, "split-at-branches", splitAtBranches);
  // Canonicalisation assumes that indices and sizes are right, so they are checked before it.
  addFunctionStep(pm, "insert-checks", [](func::FuncOp function) {
    bool checked = function->getParentOp()->hasAttr(checkedAttrName);
    insertChecks(function, {.indices = !checked, .sizes = !checked});
    return success();
  });
  addFunctionStep(pm, "widen-narrow-sums", widenNarrowSums);
  addCleanup(pm);
  addFunctionStep(pm, "hoist-size-checks", hoistSizeChecks);
  addFunctionStep(pm, "refine-result-types", refineResultTypes);
  addFunctionStep(pm, "append-in-place", appendInPlace);
}

void addSignaturePass(OpPassManager &pm, ModelInfo &info) {
  addStep(pm, "read-labels", [&](ModuleOp module) {
    for (auto [name, texts] :
         {std::pair(labelsAttrName, &info.labels), std::pair(scoreNamesAttrName, &info.scoreNames)})
      if (auto list = module->getAttrOfType<ArrayAttr>(name))
        for (Attribute text : list)
          texts->emplace_back(isa<StringAttr>(text) ? cast<StringAttr>(text).getValue() : "");
    return success();
  });
  addFunctionStep(pm, "read-signature",
                  [&](func::FuncOp function) { return readSignature(function, info); });
}

} // namespace mlc
