// The steps of the stages in passes.h, in the order that they run.
#ifndef MLC_COMPILER_LOWER_STEPS_H
#define MLC_COMPILER_LOWER_STEPS_H

#include "compiler/lower/passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// Replaces the temporaries of static size with views of one block, which they share by liveness.
mlir::LogicalResult planArena(mlir::func::FuncOp function);

// Marks with loopsAttrName each function that it makes, and the module if a loop has to stay.
mlir::LogicalResult outlineElementLoops(mlir::ModuleOp module);

mlir::LogicalResult lowerToAbi(mlir::ModuleOp module, ModelInfo &info);

// The status that a cf.assert returns when it fails.
constexpr llvm::StringLiteral statusAttrName = "mlc.status";

// Turns views into arithmetic on sizes and strides, and drops the descriptors that nothing reads.
mlir::LogicalResult lowerViews(mlir::func::FuncOp function);

mlir::LogicalResult splitIntoUnits(mlir::ModuleOp module);

// Computes the operations that round to bf16 in f32 and integers, which keeps subnormals.
bool roundsToBf16(mlir::Operation *op);
mlir::LogicalResult expandBf16Rounding(mlir::ModuleOp unit);

// Turns cf.assert and mlc.check into branches to a block that returns the status.
mlir::LogicalResult returnErrors(mlir::func::FuncOp function);

} // namespace mlc

#endif // MLC_COMPILER_LOWER_STEPS_H
