#include "compiler/support/steps.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {
namespace {

class StepPass : public PassWrapper<StepPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  StepPass(StringRef name, std::function<LogicalResult(ModuleOp, StepPass &)> step,
           bool runsOthers = false)
      : runsOthers(runsOthers), name(name), step(std::move(step)) {}

  StringRef getName() const override { return name; }
  using Pass::runPipeline;

  void runOnOperation() override {
    if (failed(step(getOperation(), *this)))
      signalPassFailure();
  }

  const bool runsOthers;

private:
  StringRef name;
  std::function<LogicalResult(ModuleOp, StepPass &)> step;
};

} // namespace

void addStep(OpPassManager &pm, StringRef name, std::function<LogicalResult(ModuleOp)> step) {
  pm.addPass(std::make_unique<StepPass>(
      name, [step = std::move(step)](ModuleOp module, StepPass &) { return step(module); }));
}

void addFunctionStep(OpPassManager &pm, StringRef name,
                     std::function<LogicalResult(func::FuncOp)> step) {
  addStep(pm, name, [step = std::move(step)](ModuleOp module) {
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (!function.isExternal() && failed(step(function)))
        return failure();
    return success();
  });
}

void addPassesIfAny(OpPassManager &pm, StringRef name, std::function<bool(Operation *)> needs,
                    std::function<void(OpPassManager &)> add) {
  auto step = [needs = std::move(needs), add = std::move(add)](ModuleOp module, StepPass &pass) {
    WalkResult search = module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<ModuleOp>(op))
        return WalkResult::skip();
      return needs(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (!search.wasInterrupted())
      return success();
    OpPassManager passes(ModuleOp::getOperationName(), OpPassManager::Nesting::Implicit);
    add(passes);
    return pass.runPipeline(passes, module);
  };
  pm.addPass(std::make_unique<StepPass>(name, std::move(step), /*runsOthers=*/true));
}

bool runsOtherSteps(const Pass &pass) {
  return pass.getTypeID() == TypeID::get<StepPass>() &&
         static_cast<const StepPass &>(pass).runsOthers;
}

bool contains(Operation *root, function_ref<bool(Operation *)> matches) {
  return root
      ->walk([&](Operation *op) {
        return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

void addCleanup(OpPassManager &pm) {
  OpPassManager &functions = pm.nest<func::FuncOp>();
  // All control flow is structured, so there are no blocks to simplify.
  functions.addPass(createCanonicalizerPass(
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled)));
  functions.addPass(createCSEPass());
}

} // namespace mlc
