// Moves the work of an elementwise producer into a consumer.
#ifndef MLC_COMPILER_SIMPLIFY_FUSION_H
#define MLC_COMPILER_SIMPLIFY_FUSION_H

#include "compiler/simplify/generics.h"

namespace mlc {

// Makes `consumer` compute what it read from `input`, unless a loop would lose its size. The
// producer stays. Operands of `consumer` are renumbered.
bool inlineProducer(mlir::linalg::GenericOp consumer, mlir::OpOperand &input);

// Makes `op` read through every transpose, broadcast and range that feeds it. A window keeps the
// layout that it has unless `intoWindows`.
void foldViewsInto(mlir::linalg::GenericOp op, bool intoWindows);

// The reads, in the body of `op`, of dense tensors from outside.
llvm::SmallVector<mlir::tensor::ExtractOp> getGathers(mlir::linalg::GenericOp op);

// Whether `value` is a constant, or a reshape of one.
bool isConstant(mlir::Value value);

// The tensors of `function` that depend only on constants.
llvm::DenseSet<mlir::Value> findConstantTensors(mlir::func::FuncOp function);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_FUSION_H
