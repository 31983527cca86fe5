#include "compiler/sparse/passes.h"

#include "compiler/dialect/dialect.h"
#include "compiler/sparse/steps.h"
#include "compiler/sparse/types.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace mlc {
namespace sparse {
namespace {

// A pass that is one function of the module.
class StepPass : public PassWrapper<StepPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  StepPass(StringRef name, std::function<LogicalResult(ModuleOp)> step)
      : name(name), step(std::move(step)) {}

  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<
        MlcDialect, affine::AffineDialect, arith::ArithDialect, bufferization::BufferizationDialect,
        cf::ControlFlowDialect, complex::ComplexDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
        memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect, vector::VectorDialect>();
  }

  void runOnOperation() override {
    if (failed(step(getOperation())))
      signalPassFailure();
  }

private:
  StringRef name;
  std::function<LogicalResult(ModuleOp)> step;
};

LogicalResult prepareModule(ModuleOp module) {
  for (func::FuncOp function : getSparseFunctions(module)) {
    if (failed(checkTypes(function)) || failed(packConstants(function)))
      return failure();
    convertSignature(function);
    if (failed(normalize(function)))
      return failure();
  }
  return success();
}

LogicalResult lowerModule(ModuleOp module) {
  for (func::FuncOp function : getSparseFunctions(module)) {
    if (failed(sparsify(function)))
      return failure();
    lowerForeachLoops(function);
    if (failed(lowerInsertions(function)) || failed(lowerToStorage(function)))
      return failure();
  }
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (!function.isExternal())
      checkArguments(function);
  return success();
}

} // namespace
} // namespace sparse

void addSparseBoundaryPasses(OpPassManager &pm) {
  pm.addPass(std::make_unique<sparse::StepPass>("mlc-sparse-boundary", sparse::prepareModule));
}

void addSparseKernelFormationPasses(OpPassManager &pm, const CompileOptions &options) {}

void addSparseLoweringPasses(OpPassManager &pm) {
  pm.addPass(std::make_unique<sparse::StepPass>("mlc-lower-sparse", sparse::lowerModule));
}

void addSparseKernelGenerationPasses(OpPassManager &pm, const CompileOptions &options) {}

} // namespace mlc
