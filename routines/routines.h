// The routine dialect, which importers write and the compiler reads. routines.td describes it.
#ifndef MLC_ROUTINES_ROUTINES_H
#define MLC_ROUTINES_ROUTINES_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "routines/dialect.h.inc"

#define GET_OP_CLASSES
#include "routines/ops.h.inc"

namespace mlc::routine {

inline bool isRoutine(mlir::Operation *op) {
  return llvm::isa<SortOp, ScanOp, ScatterOp, SuppressOp, ForestOp>(op);
}

// Marks a read at a routine's positions, which needs no check.
constexpr llvm::StringLiteral inRangeAttrName = "routine.in_range";

// In a scatter's axes.
constexpr int64_t byPosition = -1;

// The order of the numbers of a forest's split.
enum SplitField : uint8_t { Column, Threshold, Left, Right, SplitFields };

// The scalars that lead a scan's inputs.
inline mlir::OperandRange getInitialState(ScanOp scan) {
  return scan.getInputs().take_front(scan.getBody().front().getTerminator()->getNumOperands() - 1);
}

} // namespace mlc::routine

#endif // MLC_ROUTINES_ROUTINES_H
