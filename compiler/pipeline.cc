// The whole compiler, from top to bottom.
#include "compiler/bufferize/passes.h"
#include "compiler/compiler.h"
#include "compiler/constants/constants.h"
#include "compiler/jit/jit.h"
#include "compiler/kernels/passes.h"
#include "compiler/lower/passes.h"
#include "compiler/prepare/passes.h"
#include "compiler/prepare/widen_sums.h"
#include "compiler/simplify/passes.h"
#include "compiler/sparse/passes.h"
#include "compiler/support/steps.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Support/Timing.h"

#include <array>

using namespace mlir;

namespace mlc {
namespace {

// What the passes of one compilation share.
struct Job {
  const CompileOptions &options;
  ModelInfo info;
};

struct Stage {
  StringRef name;
  enum : uint8_t { Always, Tuned } when;
  void (*add)(OpPassManager &pm, Job &job);
};

// Without the tuned stages, what remains is -O0: the oracle that they are tested against.
constexpr auto stages = std::to_array<Stage>({
    // Every later stage sees one function, in which state is plain arguments and results.
    {"prepare", Stage::Always,
     [](OpPassManager &pm, Job &job) {
       addPreparePasses(pm, job.options, job.info);
       addSparseBoundaryPasses(pm);
       addSignaturePass(pm, job.info);
     }},
    // Every exporter's spelling becomes one normal form, so kernels need to match only that.
    {"simplify", Stage::Tuned,
     [](OpPassManager &pm, Job &job) { addSimplifyPasses(pm, job.options); }},
    // Before the dense kernels, which would take a pruned weight for an ordinary one.
    {"sparse-kernels", Stage::Tuned,
     [](OpPassManager &pm, Job &job) { addSparseKernelFormationPasses(pm, job.options); }},
    // Grouping and packing weights need value semantics, so they come before buffers.
    {"kernels", Stage::Tuned,
     [](OpPassManager &pm, Job &job) { addKernelFormationPasses(pm, job.options); }},
    // The graph is bufferized while it is small, with each kernel a single operation.
    {"bufferize", Stage::Always,
     [](OpPassManager &pm, Job &) {
       addFunctionStep(pm, "widen-long-sums", widenLongSums);
       addSparseLoweringPasses(pm);
       addBufferizePasses(pm);
     }},
    // Only now are the strides of a kernel's operands known.
    {"generate", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       addSparseKernelGenerationPasses(pm, job.options);
       addKernelGenerationPasses(pm, job.options);
     }},
    // What no kernel took runs as plain loops.
    {"loops", Stage::Always, [](OpPassManager &pm, Job &job) { addLoopPasses(pm, job.options); }},
    // Errors, weights and kernels are numbered here, before the work is divided among threads.
    {"abi", Stage::Always, [](OpPassManager &pm, Job &job) { addAbiPasses(pm, job.info); }},
    {"llvm", Stage::Always, [](OpPassManager &pm, Job &) { addLlvmPasses(pm); }},
});

class Compilation {
public:
  Compilation(ModuleOp module, const CompileOptions &options, const CompileRequest &request)
      : module(module), request(request), job{options},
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
    if (llvm::Error error = Target::get(job.options.targetCpu).moveInto(target))
      return error;
    for (const Stage &stage : stages) {
      if (stage.when == Stage::Always || job.options.optimize)
        if (llvm::Error error = run(stage))
          return error;
      if (stage.name == last)
        break;
    }
    return llvm::Error::success();
  }

  llvm::Expected<CompiledModel> generate() {
    TimingScope scope = begin("machine code");
    llvm::Expected<CompiledModel> model = generateCode(module, job.info, *target, request);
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
    TimingScope verifying = scope.nest("verify");
    if (succeeded(verify(module)))
      return llvm::Error::success();
    return &stage == &stages.front()
               ? llvm::createStringError(firstError)
               : bug("the stage '" + stage.name + "' left invalid IR: " + firstError);
  }

  ModuleOp module;
  const CompileRequest &request;
  Job job;
  std::optional<Target> target;
  std::string firstError;
  ScopedDiagnosticHandler handler;
  DefaultTimingManager timing;
  TimingScope clock;
};

} // namespace

llvm::Expected<CompiledModel> compile(ModuleOp module, const CompileOptions &options,
                                      const CompileRequest &request) {
  Compilation compilation(module, options, request);
  if (llvm::Error error = compilation.runThrough(stages.back().name))
    return error;
  return compilation.generate();
}

std::vector<StringRef> stageNames() {
  std::vector<StringRef> names;
  for (const Stage &stage : stages)
    names.push_back(stage.name);
  return names;
}

llvm::Error emitStage(ModuleOp module, const CompileOptions &options, StringRef stage,
                      raw_ostream &out, const CompileRequest &request) {
  if (!llvm::is_contained(stageNames(), stage))
    return llvm::createStringError("there is no stage '" + stage + "'; the stages are " +
                                   llvm::join(stageNames(), ", "));
  llvm::Error error = Compilation(module, options, request).runThrough(stage);
  // Invalid IR is what someone who is looking for a bug most wants to see.
  if (!error || error.isA<CompilerBug>()) {
    constexpr int64_t largestPrinted = 64;
    module.print(out, OpPrintingFlags()
                          .elideLargeElementsAttrs(largestPrinted)
                          .elideLargeResourceString(largestPrinted));
    out << '\n';
  }
  return error;
}

} // namespace mlc
