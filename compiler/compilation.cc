// Runs the stages, times them, and tells the faults of a model from those of mlc.
#include "compiler/constants/constants.h"
#include "compiler/jit/jit.h"
#include "compiler/pipeline.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Support/Timing.h"

using namespace mlir;

namespace mlc {

namespace {

class Compilation {
public:
  Compilation(ModuleOp module, const CompileOptions &options, const Target &target,
              const CompileRequest &request)
      : module(module), target(target), request(request), job(options, target, request),
        handler(module.getContext(), [this](Diagnostic &diagnostic) { record(diagnostic); }) {
    timing.setEnabled(request.timing != nullptr);
    if (request.timing)
      timing.setOutput(
          createOutputStrategy(DefaultTimingManager::OutputFormat::Text, *request.timing));
    clock = timing.getRootScope();
  }

  // However it ends, nothing goes on reading the model's file behind the caller's back.
  ~Compilation() {
    TimingScope scope = clock.nest("wait for packed weights");
    finishPackedWeights(module.getContext());
  }

  llvm::Error runThrough(StringRef last) {
    for (const Stage &stage : getStages()) {
      if (stage.runsIn(job))
        if (llvm::Error error = run(stage))
          return error;
      if (stage.name == last)
        break;
    }
    return llvm::Error::success();
  }

  llvm::Expected<CompiledModel> generate() {
    TimingScope scope = begin("machine code");
    llvm::Expected<CompiledModel> model = generateCode(module, job.info, target, request);
    if (!model && !firstError.empty())
      return bug(llvm::toString(model.takeError()) + ": " + firstError);
    return model;
  }

private:
  void record(Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && firstError.empty())
      firstError = describeError(diagnostic.getLocation(), diagnostic.str());
  }

  static llvm::Error bug(const Twine &message) {
    return llvm::make_error<CompilerBug>(message, llvm::inconvertibleErrorCode());
  }

  TimingScope begin(StringRef name) {
    if (request.onStage)
      request.onStage(name);
    return clock.nest(name);
  }

  // A pass that fails has met something that it cannot compile. One that leaves invalid IR is at
  // fault itself, except in `prepare`, where pinning shapes brings out a model's own
  // contradictions.
  llvm::Error run(const Stage &stage) {
    TimingScope scope = begin(stage.name);
    auto pm = PassManager::on<ModuleOp>(module.getContext());
    pm.enableVerifier(false);
    pm.enableTiming(scope);
    stage.add(pm, job);
    firstError.clear();
    if (failed(pm.run(module)))
      return firstError.empty() ? bug("the stage '" + stage.name + "' failed")
                                : llvm::createStringError(firstError);
    if (stage.defersVerifying && !request.checksStages)
      return llvm::Error::success();
    TimingScope verifying = scope.nest("verify");
    if (succeeded(verify(module)))
      return llvm::Error::success();
    return &stage == &getStages().front()
               ? llvm::createStringError(firstError)
               : bug("the stage '" + stage.name + "' left invalid IR: " + firstError);
  }

  ModuleOp module;
  const Target &target;
  const CompileRequest &request;
  Job job;
  std::string firstError;
  ScopedDiagnosticHandler handler;
  DefaultTimingManager timing;
  TimingScope clock;
};

llvm::Error runThrough(StringRef stage, ModuleOp module, const CompileOptions &options,
                       const CompileRequest &request) {
  llvm::Expected<Target> target = Target::get(options.targetCpu);
  if (!target)
    return target.takeError();
  return Compilation(module, options, *target, request).runThrough(stage);
}

} // namespace

llvm::Expected<CompiledModel> compile(ModuleOp module, const CompileOptions &options,
                                      const CompileRequest &request) {
  llvm::Expected<Target> target = Target::get(options.targetCpu);
  if (!target)
    return target.takeError();
  Compilation compilation(module, options, *target, request);
  if (llvm::Error error = compilation.runThrough(getStages().back().name))
    return error;
  return compilation.generate();
}

std::vector<StringRef> stageNames() {
  std::vector<StringRef> names;
  for (const Stage &stage : getStages())
    names.push_back(stage.name);
  return names;
}

void printModule(ModuleOp module, raw_ostream &out) {
  constexpr int64_t largestPrinted = 64;
  module.print(out, OpPrintingFlags()
                        .elideLargeElementsAttrs(largestPrinted)
                        .elideLargeResourceString(largestPrinted));
  out << '\n';
}

llvm::Error explain(ModuleOp module, const CompileOptions &options, const CompileRequest &request) {
  return runThrough("bufferize", module, options, request);
}

llvm::Error emitStage(ModuleOp module, const CompileOptions &options, StringRef stage,
                      raw_ostream &out, const CompileRequest &request) {
  if (!llvm::is_contained(stageNames(), stage))
    return llvm::createStringError("there is no stage '" + stage + "'; the stages are " +
                                   llvm::join(stageNames(), ", "));
  llvm::Error error = runThrough(stage, module, options, request);
  // Invalid IR is what someone who is looking for a bug most wants to see.
  if (!error || error.isA<CompilerBug>())
    printModule(module, out);
  return error;
}

} // namespace mlc
