// The list of stages. Each is a list of steps, which are MLIR passes.
#ifndef MLC_COMPILER_PIPELINE_H
#define MLC_COMPILER_PIPELINE_H

#include "compiler/compiler.h"
#include "compiler/support/explainer.h"
#include "compiler/support/model_info.h"
#include "compiler/target/target.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// What the steps of one compilation share. It must outlive them.
struct Job {
  Job(const CompileOptions &options, const Target &target, const CompileRequest &request);

  const CompileOptions &options;
  // The target's, without what the options rule out.
  Machine machine;
  Explainer explainer;
  bool checksStages;
  ModelInfo info;
};

struct Stage {
  bool runsIn(const Job &job) const { return when == Always || job.options.optimize; }

  llvm::StringRef name;
  enum : uint8_t { Always, Tuned } when;
  void (*add)(mlir::OpPassManager &pm, Job &job);
  // Unless stages are checked, it leaves its IR for a later one to verify, or for LLVM. So do those
  // that change little in most models, and those whose IR is large.
  bool defersVerifying = false;
};

llvm::ArrayRef<Stage> getStages();

} // namespace mlc

#endif // MLC_COMPILER_PIPELINE_H
