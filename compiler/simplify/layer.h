// What it takes to give a product with a weight other numbers.
#ifndef MLC_COMPILER_SIMPLIFY_LAYER_H
#define MLC_COMPILER_SIMPLIFY_LAYER_H

#include "compiler/product/product.h"
#include "compiler/simplify/generics.h"

namespace mlc {

// A plain product that starts from zero, of an activation on the left and a weight on the right.
struct Layer : MatrixProduct {
  static std::optional<Layer> match(mlir::linalg::GenericOp op,
                                    llvm::function_ref<bool(mlir::Value)> isWeight);

  // A map over the loops that uses no reduction, as a map over the result's dimensions.
  mlir::AffineMap overResult(mlir::AffineMap map) const;
  // The activation before it was padded.
  mlir::Value getUnpadded();

  // Reads these in place of the unpadded activation and the weights, extends them, and sums in
  // `sumType`. 8-bit activations are unsigned and all other integers signed. If the type of the
  // result changes, the caller must mend its users.
  void replaceOperands(Sizes &sizes, mlir::Value newActivation, mlir::Value padding,
                       mlir::Value newWeights, mlir::Type sumType);

  // The activation's producer, if that pads it with zeros.
  mlir::tensor::PadOp pad;
};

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

#endif // MLC_COMPILER_SIMPLIFY_LAYER_H
