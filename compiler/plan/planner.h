// The one planner of products. It decides in two parts, since the method changes the graph and the
// packing depends on what becomes of that.
#ifndef MLC_COMPILER_PLAN_PLANNER_H
#define MLC_COMPILER_PLAN_PLANNER_H

#include "compiler/options.h"
#include "compiler/plan/plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// A sparse tensor that multiplies the result element by element samples it, so it counts too.
bool meetsSparseTensor(const Product &product);
// Such a function is taken for a decoder, which mostly adds one position.
bool hasGrowingState(mlir::func::FuncOp function);
Rows describeRows(const MatrixProduct &layer, bool isDecoder);

// For a wide machine, before the methods are chosen. The parts are fixed here, so a result's bits
// do not depend on the threads that run it.
void splitDepths(mlir::func::FuncOp function, const Machine &machine);

// The `plan` stage: gives each product of a function in normal form a Plan with its rows,
// algorithm, numbers and dot instruction.
void chooseMethods(mlir::func::FuncOp function, const Machine &machine,
                   const CompileOptions &options);

// Completes the plan of a dense product with its packing and its tile. Its loops are in the order
// that its kernel has, the reduction loops last.
void choosePacking(const Product &product, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_PLANNER_H
