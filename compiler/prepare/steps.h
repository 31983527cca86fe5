// The steps of `prepare`, in the order that they run.
#ifndef MLC_COMPILER_PREPARE_STEPS_H
#define MLC_COMPILER_PREPARE_STEPS_H

#include "compiler/dialect/dialect.h"
#include "compiler/prepare/passes.h"

namespace mlc {

// Redirects calls of entry functions to private copies, and refuses calls that lead nowhere.
mlir::LogicalResult isolateEntryFunctions(mlir::ModuleOp module);

// Keeps inputs read-only: a memref argument that is written is copied, and becomes a last result.
mlir::LogicalResult adaptMemRefSignature(mlir::func::FuncOp function);

// Fixes the sizes of the named inputs, and of every dimension that shares a name with theirs.
mlir::LogicalResult pinShapes(mlir::ModuleOp module, const CompileOptions &options);

mlir::LogicalResult sliceResults(mlir::ModuleOp module, const CompileOptions &options);

// Turns the loads and stores of globals into arguments and results.
mlir::LogicalResult threadGlobals(mlir::ModuleOp module, ModelInfo &info);

// Marks each pair of a result and an input as a global.
mlir::LogicalResult bindStates(mlir::ModuleOp module, const CompileOptions &options,
                               ModelInfo &info);

// Rewrites the operations that do not bufferize, or that bufferize wrongly.
mlir::LogicalResult decompose(mlir::func::FuncOp function);

// Turns an operation that branches on whether an index is below a constant into a concatenation.
mlir::LogicalResult splitAtBranches(mlir::func::FuncOp function);

// Compares sizes as early in their block as they are known. Canonicalisation hands a static size
// back to the operations before the one that states it, and they must not run unchecked.
mlir::LogicalResult hoistSizeChecks(mlir::func::FuncOp function);

// Gives results the sizes that canonicalisation found.
mlir::LogicalResult refineResultTypes(mlir::func::FuncOp function);

// Turns a global's `concat(old, new)` into an insertion into mlc.grow.
mlir::LogicalResult appendInPlace(mlir::func::FuncOp function);

// The ranked tensor that `value` is a cast of, or itself.
mlir::Value skipCasts(mlir::Value value);

// The `mlc.name` among an argument's or a result's attributes.
inline llvm::StringRef getValueName(mlir::DictionaryAttr attributes) {
  auto name = attributes ? attributes.getAs<mlir::StringAttr>(nameAttrName) : nullptr;
  return name ? name.getValue() : "";
}

// Says that `action` fails for want of the result `name`, and lists those that there are.
mlir::LogicalResult reportMissingResult(mlir::ModuleOp module, llvm::StringRef action,
                                        llvm::StringRef name);

inline llvm::SmallVector<mlir::func::FuncOp> getEntryFunctions(mlir::ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<mlir::func::FuncOp>(),
                                [](mlir::func::FuncOp function) { return function.isPublic(); });
}

// Sets the function's type from its block arguments and what it returns.
inline void updateFunctionType(mlir::func::FuncOp function) {
  function.setType(mlir::FunctionType::get(function.getContext(),
                                           function.front().getArgumentTypes(),
                                           function.front().getTerminator()->getOperandTypes()));
}

} // namespace mlc

#endif // MLC_COMPILER_PREPARE_STEPS_H
