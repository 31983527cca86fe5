// The whole compiler, from top to bottom.
#include "compiler/pipeline.h"

#include "compiler/attention/passes.h"
#include "compiler/bufferize/passes.h"
#include "compiler/constants/constants.h"
#include "compiler/jit/jit.h"
#include "compiler/kernels/passes.h"
#include "compiler/lower/passes.h"
#include "compiler/plan/planner.h"
#include "compiler/prepare/passes.h"
#include "compiler/prepare/widen_sums.h"
#include "compiler/quantize/passes.h"
#include "compiler/routines/passes.h"
#include "compiler/simplify/passes.h"
#include "compiler/sparse/passes.h"
#include "compiler/support/steps.h"
#include "compiler/target/dot.h"

#include <array>

using namespace mlir;

namespace mlc {
namespace {

llvm::Expected<CompiledModel> compileConstants(ModuleOp module);

void addFreeingStep(OpPassManager &pm) {
  addStep(pm, "free-unused-constants", [](ModuleOp module) {
    freeUnusedConstants(module);
    return success();
  });
}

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
     [](OpPassManager &pm, Job &job) {
       addSimplifyPasses(pm, job.options, compileConstants);
       if (job.checksStages)
         addNormalFormCheck(pm);
     }},
    // The first stage that knows the CPU. The others carry out what it decides for each product.
    {"plan", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       // In int8 and int4, a weight may come to be in blocks, which parts would prevent.
       if (job.machine.isWide() && job.options.precision <= Precision::BF16) {
         addFunctionStep(pm, "split-depths", [&job](func::FuncOp function) {
           splitDepths(function, job.machine);
           return success();
         });
         addFinalFusion(pm);
       }
       addFunctionStep(pm, "choose-methods", [&job](func::FuncOp function) {
         chooseMethods(function, job.machine, job.options);
         return success();
       });
     },
     /*defersVerifying=*/true},
    // Conversions are operations like any other, so they come before kernels are formed.
    {"quantize", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       addQuantizePasses(pm, job.machine, job.options.precision, job.info);
       addFreeingStep(pm);
       if (job.checksStages)
         addNormalFormCheck(pm);
     },
     /*defersVerifying=*/true},
    // It reads a narrow cache as it is, and must find the softmax before that is cut into kernels.
    {"attention", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       addAttentionFormationPasses(pm, job.machine, job.options.precision, job.explainer);
     }},
    // They take the elementwise operations before them, which would otherwise be kernels.
    {"routines", Stage::Tuned, [](OpPassManager &pm, Job &) { addRoutineFormationPasses(pm); }},
    // Before the dense kernels, which take every product that is left.
    {"sparse-kernels", Stage::Tuned,
     [](OpPassManager &pm, Job &job) { addSparseKernelFormationPasses(pm, job.explainer); }},
    // Fusing and packing weights need value semantics, so they come before buffers.
    {"kernels", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       addKernelFormationPasses(pm, job.machine, job.explainer);
       addFreeingStep(pm);
     }},
    // The graph is bufferized while it is small, with each kernel a single operation.
    {"bufferize", Stage::Always,
     [](OpPassManager &pm, Job &job) {
       addRoutineExpansionPasses(pm);
       addSerialExplanation(pm, job.options.optimize, job.explainer);
       addFunctionStep(pm, "widen-long-sums", widenLongSums);
       addSparseLoweringPasses(pm);
       addBufferizePasses(pm);
     }},
    // Only now are the strides of a kernel's operands known.
    {"generate", Stage::Tuned,
     [](OpPassManager &pm, Job &job) {
       addSparseKernelGenerationPasses(pm, job.machine);
       addAttentionGenerationPasses(pm, job.machine);
       addRoutineGenerationPasses(pm, job.machine);
       addKernelGenerationPasses(pm, job.machine);
     },
     /*defersVerifying=*/true},
    // What no kernel took runs as plain loops.
    {"loops", Stage::Always, [](OpPassManager &pm, Job &job) { addLoopPasses(pm, job.options); },
     /*defersVerifying=*/true},
    // Errors, weights and kernels are numbered here, before the work is divided among threads.
    {"abi", Stage::Always, [](OpPassManager &pm, Job &job) { addAbiPasses(pm, job.info); },
     /*defersVerifying=*/true},
    {"llvm", Stage::Always, [](OpPassManager &pm, Job &) { addLlvmPasses(pm); },
     /*defersVerifying=*/true},
});

// Constants are folded by the stages of -O0. Their functions need only two steps of `prepare`.
llvm::Expected<CompiledModel> compileConstants(ModuleOp module) {
  // The assertion that guards an operation may stand outside it, or it may lie in a dead branch.
  for (auto function : module.getOps<func::FuncOp>())
    insertChecks(function, {.indices = true, .sizes = false});
  const CompileOptions plain{.optimize = false};
  Target host = Target::getHost();
  Job job(plain, host, {});
  auto pm = PassManager::on<ModuleOp>(module.getContext());
  pm.enableVerifier(false);
  addSignaturePass(pm, job.info);
  for (const Stage &stage : llvm::drop_begin(stages))
    if (stage.runsIn(job))
      stage.add(pm, job);
  if (failed(pm.run(module)))
    return llvm::createStringError("cannot compile the operations on constants");
  return generateCode(module, job.info, host, {});
}

} // namespace

ArrayRef<Stage> getStages() { return stages; }

Job::Job(const CompileOptions &options, const Target &target, const CompileRequest &request)
    : options(options), machine(target.getMachine()), explainer(request.remarks),
      checksStages(request.checksStages) {
  machine.cores = options.targetCores;
  // A model's own bf16 products may hold subnormals.
  if (options.strictMath && options.precision != Precision::BF16)
    llvm::erase_if(machine.dots, [](const DotInstruction *dot) { return dot->flushesSubnormals; });
}

} // namespace mlc
