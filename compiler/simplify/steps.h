// The steps of the simplify stage. Each rewrites one function; passes.cc gives their order.
#ifndef MLC_COMPILER_SIMPLIFY_STEPS_H
#define MLC_COMPILER_SIMPLIFY_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// Makes generics of named operations. Moves scalars and splats into bodies and drops unused
// operands and results. Elementwise operations then write a tensor.empty, and sums start from zero.
void normalizeGenerics(mlir::func::FuncOp function);

// Drops the inputs that bodies no longer read.
void pruneAllInputs(mlir::func::FuncOp function);

// Computes each size once, from the arguments and at the start of the function, with the checks on
// it. Turns tensor.reshape into collapse_shape and expand_shape.
void resolveSizes(mlir::func::FuncOp function);

// Makes an mlc.quantized of each constant that is computed from codes with a scale for each block,
// before its reshapes can split the axes of other operations.
void findBlockWeights(mlir::func::FuncOp function);
// Does the same for other codes of less than a byte, and takes views into all of them. Then leaves
// them only to lookups, and to the products that can read them as they are.
void settleQuantizedWeights(mlir::func::FuncOp function);

// Makes matrix products and lookups read a weight of 16 bits, in place of its extension to f32.
void widenWeightsLate(mlir::func::FuncOp function);

// Turns a concatenation of the two swapped halves of a tensor into an elementwise operation.
void foldSwappedHalves(mlir::func::FuncOp function);

// Takes loops of size 1 out of windows, and drops taps that see only padding.
void simplifyWindows(mlir::func::FuncOp function);

// Reads a slice of a slice, of a pad or of one part of a concatenation from what came before.
void foldSlices(mlir::func::FuncOp function);

// Gives a recurrent cell's gates an axis of their own, and makes one operation of their readers.
void joinGates(mlir::func::FuncOp function);
// That operation then reads them at constant indices, which other steps would make slices again.
void indexGates(mlir::func::FuncOp function);

// Gives a large reduction to very few results partial results that threads can share.
void splitReductions(mlir::func::FuncOp function);

// Splits loops and dimensions until the two sides of each reshape agree, and drops those of size 1.
void refineAxes(mlir::func::FuncOp function);

// Computes only the slice of a result that is used, and so on up through its producers.
void pushSlicesUp(mlir::func::FuncOp function);

// Folds transposes and broadcasts into the indexing maps of their consumers.
void foldViews(mlir::func::FuncOp function);

// Does the same, then decides comparisons of loop indices with their bounds, and turns a gather at
// loop indices into an operand.
void simplifyIndices(mlir::func::FuncOp function);

// Fuses elementwise producers into elementwise consumers and plain reductions. The first keeps
// what depends only on constants apart, so that it can be folded.
void fuseVariables(mlir::func::FuncOp function);
void fuseAll(mlir::func::FuncOp function);

// Computes in f32 a two-pass variance of f32 values that takes a detour through f64.
void narrowVariances(mlir::func::FuncOp function);

// Reads whether a row is all minus infinity from its maximum, where that is computed anyway.
void reuseMaxima(mlir::func::FuncOp function);

// Moves a scalar factor from the operand of a contraction to its result.
void sinkScales(mlir::func::FuncOp function);

// Orders the dimensions of every intermediate tensor, with channels last.
void chooseLayouts(mlir::func::FuncOp function);

// Replaces small powers with products, and compares numbers before they are extended.
void simplifyScalars(mlir::func::FuncOp function);

// Replaces a division by a repeated value with a multiplication, where no later operation can tell.
void reduceDivisions(mlir::func::FuncOp function);

// Moves what depends only on constants or on fewer loops into a generic of its own.
void hoistInvariants(mlir::func::FuncOp function);

// Runs products of quantised activations and constant weights on their 8-bit integers.
void useIntegerProducts(mlir::func::FuncOp function);

// Numbers the parallel loops in the order of the result's dimensions, and the reductions after
// them. Lists inputs in the order of their first use.
void orderLoops(mlir::func::FuncOp function);

// Changes nothing, and reports the first operation that docs/normal-form.md rules out.
mlir::LogicalResult checkNormalForm(mlir::func::FuncOp function);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_STEPS_H
