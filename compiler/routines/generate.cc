#include "compiler/constants/constants.h"
#include "compiler/routines/kernels.h"
#include "compiler/routines/passes.h"
#include "compiler/support/steps.h"
#include "routines/routines.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

std::unique_ptr<RoutineKernel> createRoutineKernel(RoutineOperands &operands) {
  return llvm::TypeSwitch<Operation *, std::unique_ptr<RoutineKernel>>(operands.routine)
      .Case([&](routine::SortOp) { return createSortKernel(operands); })
      .Case([&](routine::ScanOp) { return createScanKernel(operands); })
      .Case([&](routine::ScatterOp) { return createScatterKernel(operands); })
      .Case([&](routine::SuppressOp) { return createSuppressKernel(operands); })
      .Case([&](routine::ForestOp) { return createForestKernel(operands); });
}

class RoutineGenerator : public KernelGenerator {
  bool takes(func::FuncOp function) const override { return findRoutine(function) != nullptr; }

  Work measure(KernelBuilder &b, const Call &call, LaunchOp) const override {
    RoutineOperands operands(b, call);
    return createRoutineKernel(operands)->measure();
  }

  std::string emit(KernelBuilder &b, const Call &call, const Piece &piece) const override {
    RoutineOperands operands(b, call);
    return createRoutineKernel(operands)->emit(piece);
  }
};

} // namespace

Work RoutineKernel::describeWork(const Index &cycles, const Index &most,
                                 const Index &scratchBytes) const {
  Index bytes = product(operands.output.sizes) * getElementBytes(operands.output.view.element);
  return {
      .pieces = min(cycles / cyclesPerPiece, most), .scratchBytes = scratchBytes, .bytes = bytes};
}

void addRoutineGenerationPasses(OpPassManager &pm, const Machine &machine) {
  addStep(pm, "generate-routines", [&machine](ModuleOp module) {
    dispatchLaunches(module, machine, RoutineGenerator());
    return success();
  });
}

} // namespace mlc
