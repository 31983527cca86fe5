// What narrowing a product with constant weights takes, whichever numbers it is narrowed to.
#ifndef MLC_COMPILER_SIMPLIFY_PRODUCTS_H
#define MLC_COMPILER_SIMPLIFY_PRODUCTS_H

#include "compiler/simplify/generics.h"

namespace mlc {

class Target;

// A contraction that starts from zero, of an activation and weights that span its reduction.
struct WeightedProduct {
  static std::optional<WeightedProduct> match(mlir::linalg::GenericOp op,
                                              llvm::function_ref<bool(mlir::Value)> isWeight);

  mlir::AffineMap mapOf(mlir::OpOperand *operand) { return op.getMatchingIndexingMap(operand); }
  bool isSummed(mlir::AffineExpr index);
  // The size of a summed loop, which the weights fix even where the activation leaves it open.
  int64_t termsAlong(mlir::AffineExpr loop);
  // A map over the loops that uses no reduction, as a map over the result's dimensions.
  mlir::AffineMap overResult(mlir::AffineMap map);
  // The activation before it was padded.
  mlir::Value getUnpadded();

  // Reads these in place of the unpadded activation and the weights, extends them, and sums in
  // `sumType`. 8-bit activations are unsigned and all other integers signed. If the type of the
  // result changes, the caller must mend its users.
  void replaceOperands(Sizes &sizes, mlir::Value newActivation, mlir::Value padding,
                       mlir::Value newWeights, mlir::Type sumType);

  mlir::linalg::GenericOp op;
  mlir::OpOperand *activation = nullptr;
  mlir::OpOperand *weights = nullptr;
  // The activation's producer, if that pads it with zeros.
  mlir::tensor::PadOp pad;
  // The terms of each sum, and the results that only the weights tell apart.
  int64_t depth = 1;
  int64_t columns = 1;
};

// The type that holds activations from 0 to 255 for the target's integer dot product.
mlir::IntegerType getActivationType(mlir::MLIRContext *context, const Target &target);

// An elementwise operation on `tensor` and on `others`, whose maps are over its dimensions.
mlir::Value mapElements(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes,
                        mlir::Value tensor, mlir::Type elementType, llvm::ArrayRef<Input> others,
                        BodyBuilder body);

// Reduces from zero over the loops that `result` leaves out. `body` receives the inputs' elements
// and then the accumulator.
mlir::Value createReduction(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes,
                            llvm::ArrayRef<Size> loops, mlir::AffineMap result,
                            mlir::Type elementType, llvm::ArrayRef<Input> inputs, BodyBuilder body);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_PRODUCTS_H
