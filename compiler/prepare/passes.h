// The `prepare` stage: from any valid input to the few forms that later stages know.
#ifndef MLC_COMPILER_PREPARE_PASSES_H
#define MLC_COMPILER_PREPARE_PASSES_H

#include "compiler/options.h"
#include "compiler/support/model_info.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlc {

// Leaves structured control flow, operations that bufferize, and a cf.assert before whatever can
// fail. No global remains: an entry function takes the value of each one that it uses as an
// argument, and returns those that it changes, both marked `mlc.global`.
void addPreparePasses(mlir::OpPassManager &pm, const CompileOptions &options, ModelInfo &info);

// Records the entry functions' inputs and results, which no later pass may change.
void addSignaturePass(mlir::OpPassManager &pm, ModelInfo &info);

// A frontend sets this on a module whose own code checks every index and size.
constexpr llvm::StringLiteral checkedAttrName = "mlc.checked";

struct Checks {
  bool indices = true;
  bool sizes = true;
};

// Guards integer divisions, and what `checks` names, wherever they can fail.
void insertChecks(mlir::func::FuncOp function, Checks checks);

} // namespace mlc

#endif // MLC_COMPILER_PREPARE_PASSES_H
