#include "compiler/opt/run_steps.h"

#include "compiler/constants/constants.h"
#include "compiler/pipeline.h"
#include "compiler/support/steps.h"

#include "mlir/IR/Action.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace mlc {

namespace {

StringRef nameOf(const Pass &pass) {
  return pass.getArgument().empty() ? pass.getName() : pass.getArgument();
}

// MLIR's own pass, which runs others on each function.
bool isAdaptor(const Pass &pass) { return pass.getName().ends_with("OpToOpPassAdaptor"); }

// Offers the whole pipeline to MLIR, and lets only the chosen passes run.
class Selection {
public:
  Selection(ModuleOp module, Job &job, const StepRequest &request, raw_ostream &out)
      : module(module), job(job), request(request), out(out) {}

  llvm::Error run(StringRef name, bool withEarlierSteps) {
    wanted = name;
    runsEarlier = withEarlierSteps;
    found = nullptr;
    MLIRContext *context = module.getContext();
    context->registerActionHandler(
        [this](function_ref<void()> perform, const tracing::Action &action) {
          const auto *execution = dyn_cast<PassExecutionAction>(&action);
          if (execution)
            offer(*execution, perform);
          else
            perform();
        });
    llvm::scope_exit unregister([&] { context->registerActionHandler(nullptr); });
    for (const Stage &stage : getStages()) {
      isInWantedStage = stage.name == name;
      auto pm = PassManager::on<ModuleOp>(context);
      if (stage.runsIn(job))
        stage.add(pm, job);
      if (failed(pm.run(module)))
        return llvm::createStringError("the step '" + latest + "' failed or left invalid IR");
      if (found || isInWantedStage)
        return llvm::Error::success();
    }
    return llvm::createStringError("there is no stage or step '" + name + "'; --list shows them");
  }

private:
  void offer(const PassExecutionAction &action, function_ref<void()> perform) {
    const Pass &pass = action.getPass();
    // Folding constants runs passes on a module of its own.
    if (isAdaptor(pass) || !module->isAncestor(action.getOp()))
      return perform();
    if (!found && !isInWantedStage && nameOf(pass) == wanted)
      found = &pass;
    // The wanted step may be one of those that this one runs.
    if (!found && !isInWantedStage && runsOtherSteps(pass))
      return perform();
    // A pass on functions comes once for each.
    if (!isInStep && !isInWantedStage && (found ? found != &pass : !runsEarlier))
      return;
    latest = nameOf(pass).str();
    {
      llvm::SaveAndRestore inside(isInStep, true);
      perform();
    }
    if (llvm::is_contained(request.printAfter, "all") ||
        llvm::is_contained(request.printAfter, nameOf(pass))) {
      out << "// After " << nameOf(pass) << '\n';
      printModule(module, out);
    }
  }

  ModuleOp module;
  Job &job;
  const StepRequest &request;
  raw_ostream &out;
  StringRef wanted;
  bool runsEarlier = false, isInWantedStage = false, isInStep = false;
  const Pass *found = nullptr;
  std::string latest;
};

} // namespace

llvm::Error runSteps(ModuleOp module, const CompileOptions &options, const StepRequest &request,
                     raw_ostream &out) {
  llvm::Expected<Target> target = Target::get(options.targetCpu);
  if (!target)
    return target.takeError();
  Job job(options, *target, {.checksStages = true});
  llvm::scope_exit wait([&] { finishPackedWeights(module.getContext()); });
  Selection selection(module, job, request, out);
  if (!request.through.empty())
    if (llvm::Error error = selection.run(request.through, /*withEarlierSteps=*/true))
      return error;
  for (const std::string &name : request.steps)
    if (llvm::Error error = selection.run(name, /*withEarlierSteps=*/false))
      return error;
  return llvm::Error::success();
}

llvm::Error listSteps(const CompileOptions &options, raw_ostream &out) {
  llvm::Expected<Target> target = Target::get(options.targetCpu);
  if (!target)
    return target.takeError();
  Job job(options, *target, {.checksStages = true});
  std::unique_ptr<MLIRContext> context = createContext();
  context->disableMultithreading();
  // Only running a pipeline shows the passes that it has for functions and inner modules.
  auto module = parseSourceString<ModuleOp>("func.func private @any() module {}", context.get());
  context->registerActionHandler([&](function_ref<void()> perform, const tracing::Action &action) {
    const Pass &pass = cast<PassExecutionAction>(action).getPass();
    if (isAdaptor(pass))
      perform();
    else
      out << "  " << nameOf(pass) << '\n';
  });
  for (const Stage &stage : getStages()) {
    if (!stage.runsIn(job))
      continue;
    out << stage.name << '\n';
    auto pm = PassManager::on<ModuleOp>(context.get());
    stage.add(pm, job);
    (void)pm.run(*module);
  }
  return llvm::Error::success();
}

} // namespace mlc
