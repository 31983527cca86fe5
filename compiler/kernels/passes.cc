#include "compiler/kernels/passes.h"

#include "compiler/dialect/dialect.h"
#include "compiler/kernels/form/concat.h"
#include "compiler/kernels/form/operands.h"
#include "compiler/kernels/form/outline.h"
#include "compiler/kernels/form/stages.h"
#include "compiler/kernels/generate/dispatch.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace mlc {
namespace {

template <typename Derived>
class KernelPass : public PassWrapper<Derived, OperationPass<ModuleOp>> {
public:
  explicit KernelPass(const CompileOptions &options)
      : machine(Machine::describe(llvm::cantFail(Target::get(options.targetCpu)))) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<MlcDialect, affine::AffineDialect, arith::ArithDialect, LLVM::LLVMDialect,
                    math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                    tensor::TensorDialect, vector::VectorDialect>();
  }

protected:
  // The model's own functions, without the kernels.
  SmallVector<func::FuncOp> getFunctions() {
    return llvm::to_vector(this->getOperation().template getOps<func::FuncOp>());
  }

  Machine machine;
};

class FormKernels : public KernelPass<FormKernels> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FormKernels)
  using KernelPass::KernelPass;
  StringRef getName() const override { return "FormKernels"; }

  void runOnOperation() override {
    Outliner outliner(getOperation());
    for (func::FuncOp function : getFunctions()) {
      SmallVector<Block *> blocks;
      function.walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (isa<linalg::LinalgOp, tensor::PadOp, tensor::GenerateOp>(op))
          return WalkResult::skip();
        for (Region &region : op->getRegions())
          llvm::append_range(blocks, llvm::make_pointer_range(region));
        return WalkResult::advance();
      });
      for (Block *block : blocks) {
        SmallVector<Stage> stages = formStages(*block);
        planOperands(stages, machine);
        for (const Group &group : formGroups(stages, machine))
          outliner.outline(group);
        for (auto concat : llvm::to_vector(block->getOps<tensor::ConcatOp>()))
          concatenateInPlace(concat);
      }
      function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp>(op) && isOpTriviallyDead(op))
          op->erase();
      });
    }
  }
};

class GenerateKernels : public KernelPass<GenerateKernels> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GenerateKernels)
  using KernelPass::KernelPass;
  StringRef getName() const override { return "GenerateKernels"; }

  void runOnOperation() override {
    Outliner outliner(getOperation());
    for (func::FuncOp function : getFunctions())
      function.walk([&](linalg::LinalgOp op) {
        if (isa<linalg::CopyOp, linalg::FillOp>(op))
          outliner.outlineBufferWrite(op);
      });
    generateKernels(getOperation(), machine);
  }
};

} // namespace

void addKernelFormationPasses(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(std::make_unique<FormKernels>(options));
}

void addKernelGenerationPasses(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(std::make_unique<GenerateKernels>(options));
}

} // namespace mlc
