// The vocabulary that forming kernels and generating them share: stages, and the decisions that
// travel from one to the other as attributes.
#ifndef MLC_COMPILER_KERNELS_PLAN_STAGE_H
#define MLC_COMPILER_KERNELS_PLAN_STAGE_H

#include "compiler/kernels/plan/machine.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// One result of an indexing map: a constant plus a multiple of each loop's index.
struct LinearForm {
  static std::optional<LinearForm> of(mlir::AffineExpr expression, unsigned loops);
  llvm::SmallVector<int64_t> factors;
  int64_t constant = 0;
};

// Marks a reduction whose one user runs on its accumulators.
constexpr llvm::StringLiteral fusedAttrName = "mlc.fused";
// Marks a copy that lays out the right operand of a product for the register tile.
constexpr llvm::StringLiteral stagedAttrName = "mlc.staged";

// Marks the argument that counts the turns of the loop that a kernel is launched in.
constexpr llvm::StringLiteral turnAttrName = "mlc.turn";

// One loop nest of a kernel: a pad, or a reduction, an elementwise operation, or both. Loop `i` of
// both runs along axis `i` of the first result, and the reduction loops come last.
struct Stage {
  static Stage endingAt(mlir::Operation *last);

  mlir::Operation *last() const;
  llvm::SmallVector<mlir::linalg::GenericOp, 2> generics() const;
  mlir::Value result() const { return last()->getResult(0); }

  mlir::linalg::GenericOp reduction;
  mlir::linalg::GenericOp elementwise;
  mlir::tensor::PadOp pad;
};

inline bool isStaged(const Stage &stage) { return stage.last()->hasAttr(stagedAttrName); }

// A reduction of two operands, of which only `right` varies along the `column` loop.
struct Product {
  static std::optional<Product> match(mlir::linalg::GenericOp reduction, unsigned column);
  mlir::OpOperand *left;
  mlir::OpOperand *right;
};

// The layout of a reduction's constant operand: [its other parallel loops][panels of columns]
// [reduction loops][the panel's columns][`group` consecutive steps of the last reduction loop].
// The last panel is filled up.
struct Packing {
  static std::optional<Packing> of(mlir::Operation *reduction);
  void attach(mlir::Operation *reduction) const;

  mlir::AffineExpr placeInPanel(mlir::AffineExpr column) const;
  mlir::Type storedType(mlir::Type element) const;

  unsigned operand = 0;
  int64_t panel = 0;
  int64_t group = 1;
  // For a Winograd convolution the output tile's edge, else 0. The layout is then
  // [panels][points of the transformed filter][input channels][the panel's columns].
  int64_t winograd = 0;
  // If not 0, the weight is stored as bf16 and widened in registers. Each two vectors of this many
  // columns then take turns, so that one load and one instruction each yield both. An f32 weight is
  // stored so only if that loses nothing.
  int64_t pairedLanes = 0;
  // The loops whose row-major position is the column. All but the first span whole vectors.
  // With none, the weight is merely transposed to the order of the loops.
  llvm::SmallVector<unsigned> columns;
};

// How a kernel of several stages walks its result: one index of each `outer` axis at a time, and
// a band of at most `limit` along `axis`. The other stages compute just what the band needs, in
// scratch memory.
struct Band {
  static Band of(mlir::Operation *root);
  void attach(mlir::Operation *root) const;

  std::optional<unsigned> axis;
  int64_t limit = 1;
  // Bands start at multiples of `limit`, as the panels of a packed weight do.
  bool isAligned = false;
  llvm::SmallVector<unsigned> outer;
};

inline int64_t sizeOrNominal(int64_t size) {
  return mlir::ShapedType::isDynamic(size) ? nominalSize : size;
}
int64_t nominalCount(llvm::ArrayRef<int64_t> sizes);
int64_t nominalBytes(mlir::Value tensor);

// The axis that several uses each read at a constant index, as a recurrent cell reads its gates.
// Any part of their result needs the whole of that axis.
std::optional<unsigned> findGateAxis(mlir::Value tensor);

bool usesLoop(mlir::OpOperand *operand, unsigned loop);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PLAN_STAGE_H
