#include "compiler/kernels/passes.h"

#include "compiler/dialect/dialect.h"
#include "compiler/kernels/form/blocks.h"
#include "compiler/kernels/form/links.h"
#include "compiler/kernels/form/operands.h"
#include "compiler/kernels/form/outline.h"
#include "compiler/kernels/form/serial.h"
#include "compiler/kernels/generate/dense.h"
#include "compiler/kernels/generate/pack_activation.h"
#include "compiler/support/steps.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace mlc {

// The model's own functions, without the kernels.
static SmallVector<func::FuncOp> getFunctions(ModuleOp module) {
  return llvm::to_vector(module.getOps<func::FuncOp>());
}

// The blocks that hold whole-tensor operations.
static SmallVector<Block *> getBlocks(func::FuncOp function) {
  SmallVector<Block *> blocks;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<linalg::LinalgOp, tensor::PadOp, tensor::GenerateOp>(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      llvm::append_range(blocks, llvm::make_pointer_range(region));
    return WalkResult::advance();
  });
  return blocks;
}

static void formKernels(func::FuncOp function, Outliner &outliner, const Machine &machine,
                        const Explainer &explainer) {
  prepareBlockProducts(function, outliner.kernels);
  for (Block *block : getBlocks(function)) {
    SmallVector<Link> links = formLinks(*block);
    planOperands(links, machine);
    lookUpInPackedWeights(*block, links, outliner.packer);
    for (const Link &link : links)
      if (std::optional<Plan> plan = Plan::of(link.reduction); plan && explainer.isListening())
        explainer.explain(Remark::Topic::Product, link.reduction->getLoc(), plan->describe());
    for (const Chain &chain : formChains(links, machine, explainer))
      outliner.outline(chain);
  }
  // Kernels have their own copies of these.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp, QuantizedOp, UnpackOp>(op) &&
        isOpTriviallyDead(op))
      op->erase();
  });
}

void addKernelFormationPasses(OpPassManager &pm, const Machine &machine,
                              const Explainer &explainer) {
  addStep(pm, "form-kernels", [&](ModuleOp module) {
    Outliner outliner(module);
    for (func::FuncOp function : getFunctions(module))
      formKernels(function, outliner, machine, explainer);
    return success();
  });
}

void addSerialExplanation(OpPassManager &pm, bool isTuned, const Explainer &explainer) {
  if (explainer.isListening())
    addFunctionStep(pm, "explain-serial-loops", [isTuned, &explainer](func::FuncOp function) {
      explainSerialLoops(function, isTuned, explainer);
      return success();
    });
}

void addKernelGenerationPasses(OpPassManager &pm, const Machine &machine) {
  addStep(pm, "generate-kernels", [&machine](ModuleOp module) {
    Outliner outliner(module);
    for (func::FuncOp function : getFunctions(module))
      function.walk([&](linalg::LinalgOp op) {
        if (isa<linalg::CopyOp, linalg::FillOp>(op))
          outliner.outlineBufferWrite(op);
      });
    dispatchLaunches(module, machine, getActivationBlocksGenerator());
    dispatchLaunches(module, machine, getDenseGenerator());
    return success();
  });
}

} // namespace mlc
