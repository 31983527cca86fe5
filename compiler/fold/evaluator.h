#ifndef MLC_COMPILER_FOLD_EVALUATOR_H
#define MLC_COMPILER_FOLD_EVALUATOR_H

#include "compiler/fold/fold_constants.h"
#include "runtime/mlc.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// An operation's operands, then the values from outside that its regions use.
llvm::SmallVector<mlir::Value> getInputs(mlir::Operation *op);

// Runs single operations of static shape on the plain path. Those that differ only in their sizes
// and their inputs share one function, so compile time follows the kinds of work and not the
// layers.
class Evaluator {
public:
  explicit Evaluator(mlir::Location loc) : module(mlir::ModuleOp::create(loc)) {}

  // Every operation is added first, then all are compiled at once.
  void add(mlir::Operation *op);
  mlir::LogicalResult compile(PlainCompiler compiler);

  // Reads the bytes of getInputs(op) and writes those of its results. False if a check fails.
  bool run(mlir::Operation *op, llvm::ArrayRef<const char *> inputs,
           llvm::ArrayRef<char *> results);

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<mlir::func::FuncOp> functions;
  llvm::DenseMap<mlir::Operation *, int32_t> numbers;
  CompiledModel compiled;
  std::unique_ptr<MlcSession, void (*)(MlcSession *)> session{nullptr, mlcSessionFree};
};

} // namespace mlc

#endif // MLC_COMPILER_FOLD_EVALUATOR_H
