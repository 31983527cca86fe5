// Runs chosen steps of the pipeline on a module, and verifies it after each.
#ifndef MLC_COMPILER_OPT_RUN_STEPS_H
#define MLC_COMPILER_OPT_RUN_STEPS_H

#include "compiler/compiler.h"

namespace mlc {

struct StepRequest {
  // Each is the name of a stage or of a step. A step that occurs several times means its first.
  // `through` and all before it run first, and then each of `steps` alone.
  std::string through;
  std::vector<std::string> steps;
  // Steps after which the module is printed, wherever they occur, or "all".
  std::vector<std::string> printAfter;
};

// Diagnostics go to the context, which must have no threads.
llvm::Error runSteps(mlir::ModuleOp module, const CompileOptions &options,
                     const StepRequest &request, llvm::raw_ostream &out);

// Each stage, and under it the steps that do not depend on the model.
llvm::Error listSteps(const CompileOptions &options, llvm::raw_ostream &out);

} // namespace mlc

#endif // MLC_COMPILER_OPT_RUN_STEPS_H
