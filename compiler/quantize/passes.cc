#include "compiler/quantize/passes.h"

#include "compiler/plan/plan.h"
#include "compiler/quantize/steps.h"
#include "compiler/simplify/passes.h"
#include "compiler/support/steps.h"

using namespace mlir;

namespace mlc {

static bool getsOtherNumbers(Operation *op) {
  std::optional<Plan> plan = Plan::of(op);
  return plan && plan->numbers != Numbers::AsWritten && !plan->blocks;
}

void addQuantizePasses(OpPassManager &pm, const Machine &machine, Precision precision,
                       ModelInfo &info) {
  bool isNarrow = precision != Precision::F32;
  auto needsConversion = [=](Operation *op) {
    return getsOtherNumbers(op) || (isNarrow && isa<GrowOp>(op));
  };
  addPassesIfAny(pm, "convert-numbers", needsConversion,
                 [=, &machine, &info](OpPassManager &steps) {
                   if (isNarrow)
                     addStep(steps, "narrow-caches", [=, &info](ModuleOp module) {
                       narrowCaches(module, precision, info);
                       return success();
                     });
                   addFunctionStep(steps, "narrow-products", [&machine](func::FuncOp function) {
                     narrowProducts(function, machine);
                     return success();
                   });
                   addFunctionStep(steps, "recode-activations", [&machine](func::FuncOp function) {
                     recodeActivations(function, machine);
                     return success();
                   });
                   addFinalFusion(steps);
                 });
}

} // namespace mlc
