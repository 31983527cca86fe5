// The steps of the general path; passes.cc has their order.
#ifndef MLC_COMPILER_SPARSE_STEPS_H
#define MLC_COMPILER_SPARSE_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlc::sparse {

// boundary.cc

// Reports what the runtime cannot store, and makes slices tensors of their own.
mlir::LogicalResult checkTypes(mlir::func::FuncOp function);
// Packs sparse constants, and constants that are converted to sparse, while compiling.
mlir::LogicalResult packConstants(mlir::func::FuncOp function);
mlir::LogicalResult convertSignature(mlir::func::FuncOp function);
// Checks, before anything reads them, that the bytes passed for sparse arguments are such tensors.
void checkArguments(mlir::func::FuncOp function);

// normalize.cc

// Leaves sparse operands only to operations that the later steps lower, and to linalg.generics that
// upstream's sparsifier compiles correctly. Anything else computes on dense copies.
mlir::LogicalResult normalize(mlir::func::FuncOp function);
// Whether `op` is control flow, which is indifferent to the types of its operands.
bool passesValuesAlong(mlir::Operation *op);
// Whether the body tells stored entries from absent ones, and so has no dense meaning.
bool hasSemiringOps(mlir::Operation *op);
// Converts the operand to `encoding`, which is null for dense, and the tied result back.
void reencode(mlir::OpOperand &operand, mlir::Attribute encoding);
void densify(mlir::Operation *op);

// sparsify.cc

// Marks a sparse_tensor.convert whose result is written to, and so must be a copy.
constexpr llvm::StringLiteral copyAttrName = "mlc.copy";
// Turns each linalg.generic with sparse operands into loops over their storage.
mlir::LogicalResult sparsify(mlir::func::FuncOp function);

// insertions.cc

// Turns each chain of insertions that ends in a sparse_tensor.load into a COO buffer.
mlir::LogicalResult lowerInsertions(mlir::func::FuncOp function);

// rearrange.cc

// Marks a sparse_tensor.convert that makes entries even of the zeros that fill a dense level.
constexpr llvm::StringLiteral keepsFillerAttrName = "mlc.keeps_filler";
// Whether `op` only moves entries: a conversion, reshape, slice, concatenation or zero padding.
bool isRearrangement(mlir::Operation *op);
mlir::Value lowerRearrangement(mlir::Operation *op);

// lower.cc

// Runs before lowerInsertions, which follows only the loops of scf.
void lowerForeachLoops(mlir::func::FuncOp function);
// Lowers every other sparse operation, and gives sparse values the type of their storage.
mlir::LogicalResult lowerToStorage(mlir::func::FuncOp function);

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_STEPS_H
