// Makes passes out of plain functions. The context has loaded every dialect that they may create.
#ifndef MLC_COMPILER_SUPPORT_STEPS_H
#define MLC_COMPILER_SUPPORT_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <functional>

namespace mlc {

// Runs `step` on the module.
void addStep(mlir::OpPassManager &pm, llvm::StringRef name,
             std::function<mlir::LogicalResult(mlir::ModuleOp)> step);

// Runs `step` on each function with a body, but not on those of nested modules.
void addFunctionStep(mlir::OpPassManager &pm, llvm::StringRef name,
                     std::function<mlir::LogicalResult(mlir::func::FuncOp)> step);

// Runs the passes that `add` adds only if `needs` holds for an operation outside nested modules.
void addPassesIfAny(mlir::OpPassManager &pm, llvm::StringRef name,
                    std::function<bool(mlir::Operation *)> needs,
                    std::function<void(mlir::OpPassManager &)> add);

// Whether addPassesIfAny made it.
bool runsOtherSteps(const mlir::Pass &pass);

template <typename... Ops>
bool isOneOf(mlir::Operation *op) {
  return mlir::isa<Ops...>(op);
}

template <typename Dialect>
bool isFrom(mlir::Operation *op) {
  return mlir::isa_and_present<Dialect>(op->getDialect());
}

// Whether `root` or an operation within it matches.
bool contains(mlir::Operation *root, llvm::function_ref<bool(mlir::Operation *)> matches);

// Canonicalisation and CSE of each function.
void addCleanup(mlir::OpPassManager &pm);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_STEPS_H
