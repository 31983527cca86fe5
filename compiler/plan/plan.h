// How a product is computed. The planner (planner.h) decides it, and attaches it to the operation
// as `mlc.plan`. Later steps read it from there.
#ifndef MLC_COMPILER_PLAN_PLAN_H
#define MLC_COMPILER_PLAN_PLAN_H

#include "compiler/product/product.h"
#include "compiler/weights/format.h"

namespace mlc {

// The rows that a product with a weight may have, from which follows whether memory or arithmetic
// bounds it.
struct Rows {
  bool mayBeOne() const { return least == 1 && spread != RowSpread::Exact; }
  // Whether it usually has at most `count`.
  bool areAtMost(int64_t count) const { return least <= count && spread != RowSpread::AnyMultiple; }

  // With every open size at 1.
  int64_t least = 1;
  // An open size makes it any multiple of that. In a model whose state grows, as a decoder's cache
  // does, most calls add one position, and so have the least.
  RowSpread spread = RowSpread::AnyMultiple;
};

// How a constant factor is laid out for the register tile.
struct Packing {
  // Nothing for a null operation, and for one with no packed factor.
  static std::optional<Packing> of(mlir::Operation *op);

  unsigned operand = 0;
  // The loops whose row-major position is the column. All but the first span whole vectors. With
  // none, the weight is merely transposed to the order of the loops. A pruned weight lists none,
  // since its kernel follows the result.
  Loops columns;
  // The register tile is this many rows by one panel. 0 unless the product is one of matrices.
  int tileRows = 0;
  Format format;
};

struct Plan {
  static std::optional<Plan> of(mlir::Operation *op);
  void attach(mlir::Operation *op) const;

  static bool isWinograd(mlir::Operation *op);

  // Null if there is none.
  const DotInstruction *findDot(const Machine &machine) const;
  // For people.
  std::string describe() const;

  // Direct is the sum as it is written. Sparse has a sparse factor or result, and Pruned a weight
  // of which only the nonzeros are kept. Crossed trades a third of the multiplications for
  // additions.
  Algorithm algorithm = Algorithm::Direct;
  // What the `quantize` stage makes of the factors:
  //
  // | Widened     | an activation of bytes becomes 16 bits wide, for the dot instruction |
  // | Bf16Weights | the weight is rounded to bf16, and multiplied in f32                  |
  // | Bf16        | so is the activation, and the dot instruction multiplies them         |
  // | Int8Weights | the weight is quantised, and multiplied in f32                        |
  // | Int8        | so is the activation, and the dot instruction multiplies them         |
  //
  // It leaves Blocks alone, since both factors then get their numbers as they are packed.
  Numbers numbers = Numbers::AsWritten;
  // The name of a DotInstruction, or empty.
  llvm::StringRef dot;
  Rows rows;
  // For Winograd: the edge of an output tile.
  int64_t winogradTile = 0;
  // For Pruned: the weight's, and the rows below which a call runs the direct product instead.
  int64_t nonzeros = 0;
  int64_t breakEvenRows = 0;
  // For Blocks: the weight's numbers, and the terms that share a scale in the activation. That is
  // rounded to signed bytes if there is a dot instruction, and is f32 otherwise.
  std::optional<Blocks> blocks;
  int64_t activationTerms = 0;
  std::optional<Packing> packing;
};

// For the lists in attributes.
mlir::DenseI64ArrayAttr toAttr(mlir::MLIRContext *context, llvm::ArrayRef<unsigned> numbers);
Loops toLoops(mlir::DenseI64ArrayAttr attribute);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_PLAN_H
