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

void addQuantizePasses(OpPassManager &pm, const Machine &machine) {
  addPassesIfAny(pm, "convert-numbers", getsOtherNumbers, [&machine](OpPassManager &steps) {
    addFunctionStep(steps, "narrow-products", [&machine](func::FuncOp function) {
      narrowProducts(function, machine);
      return success();
    });
    addFunctionStep(steps, "widen-activations", [](func::FuncOp function) {
      widenActivations(function);
      return success();
    });
    addFinalFusion(steps);
  });
}

} // namespace mlc
