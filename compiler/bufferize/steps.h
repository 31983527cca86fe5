// The steps of `bufferize`, in the order that they run.
#ifndef MLC_COMPILER_BUFFERIZE_STEPS_H
#define MLC_COMPILER_BUFFERIZE_STEPS_H

#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlc {

// Puts tensors in the forms that bufferize without copies.
mlir::LogicalResult prepareTensors(mlir::func::FuncOp function);
// Part of it. An operand that a launch makes for a tensor.concat alone is made in place.
void concatenateInBuffers(mlir::func::FuncOp function);

// Says which arguments may be written, and replaces the results that are state with
// mlc.store_globals.
mlir::LogicalResult markBoundary(mlir::func::FuncOp function);

mlir::LogicalResult runOneShotBufferization(mlir::ModuleOp module);
// Part of it: upstream's insertTensorCopies, without those that an scf.while does not need.
mlir::LogicalResult insertNeededCopies(mlir::ModuleOp module,
                                       const mlir::bufferization::OneShotAnalysisState &analysis,
                                       const mlir::bufferization::BufferizationState &state);

// Turns the entry functions' results into mlc.result buffers, computed in place where possible.
mlir::LogicalResult bindResults(mlir::ModuleOp module);

// Replaces mlc.store_globals with the copies that it still needs.
mlir::LogicalResult storeGlobals(mlir::ModuleOp module);

// Marks the allocations that never leave their block, which need no ownership at run time.
mlir::LogicalResult markLocalAllocations(mlir::ModuleOp module);
bool needsOwnership(mlir::Operation *op);

// Moves each bufferization.dealloc up to the last use of what it frees.
mlir::LogicalResult hoistOwnershipDeallocations(mlir::ModuleOp module);

// Shrinks each marked allocation's life to the span from its first use to its last.
mlir::LogicalResult releaseLocalAllocations(mlir::ModuleOp module);

} // namespace mlc

#endif // MLC_COMPILER_BUFFERIZE_STEPS_H
