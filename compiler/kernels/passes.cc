#include "compiler/kernels/passes.h"

#include "compiler/dialect/dialect.h"
#include "compiler/kernels/form/concat.h"
#include "compiler/kernels/form/operands.h"
#include "compiler/kernels/form/outline.h"
#include "compiler/kernels/form/stages.h"
#include "compiler/kernels/form/tables.h"
#include "compiler/kernels/generate/dispatch.h"
#include "compiler/support/steps.h"
#include "compiler/target/target.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace mlc {

static Machine getMachine(const CompileOptions &options) {
  Machine machine = Machine::describe(llvm::cantFail(Target::get(options.targetCpu)));
  // The instruction flushes subnormals, which a model's own bf16 products may hold.
  if (options.strictMath && options.precision != Precision::BF16)
    machine.hasBf16Dot = false;
  return machine;
}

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
                        bool strictMath) {
  bool isDecoder = function.walk([](GrowOp) { return WalkResult::interrupt(); }).wasInterrupted();
  for (Block *block : getBlocks(function)) {
    SmallVector<Stage> stages = formStages(*block);
    planOperands(stages, machine, {.isDecoder = isDecoder, .allowsWinograd = !strictMath});
    for (const Stage &stage : stages)
      lookUpInPackedWeight(stage.reduction, outliner.packer);
    for (const Group &group : formGroups(stages, machine))
      outliner.outline(group);
    for (auto concat : llvm::to_vector(block->getOps<tensor::ConcatOp>()))
      concatenateInPlace(concat);
  }
  // Kernels have their own copies of these.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp>(op) && isOpTriviallyDead(op))
      op->erase();
  });
}

void addKernelFormationPasses(OpPassManager &pm, const CompileOptions &options) {
  addStep(pm, "form-kernels",
          [strictMath = options.strictMath, machine = getMachine(options)](ModuleOp module) {
            Outliner outliner(module);
            for (func::FuncOp function : getFunctions(module))
              formKernels(function, outliner, machine, strictMath);
            return success();
          });
}

void addKernelGenerationPasses(OpPassManager &pm, const CompileOptions &options) {
  addStep(pm, "generate-kernels", [machine = getMachine(options)](ModuleOp module) {
    Outliner outliner(module);
    for (func::FuncOp function : getFunctions(module))
      function.walk([&](linalg::LinalgOp op) {
        if (isa<linalg::CopyOp, linalg::FillOp>(op))
          outliner.outlineBufferWrite(op);
      });
    generateKernels(module, machine);
    return success();
  });
}

} // namespace mlc
