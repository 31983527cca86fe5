// Rounds a product's activation to 8 bits, with scales that are found at run time.
#ifndef MLC_COMPILER_SIMPLIFY_ACTIVATIONS_H
#define MLC_COMPILER_SIMPLIFY_ACTIVATIONS_H

#include "compiler/simplify/products.h"

namespace mlc {

// An element is `(step - zero point) * scale`. All that one sum may mix is a row, and shares both.
class QuantizedActivation {
public:
  QuantizedActivation(mlir::OpBuilder &builder, Sizes &sizes, WeightedProduct &product,
                      mlir::IntegerType type);

  // The i32 that goes with an element of `scales`.
  mlir::Value getZeroPoint(mlir::OpBuilder &b, mlir::Value scale) const;

  // From 0 to 255, in place of the unpadded activation.
  mlir::Value steps;
  mlir::Value padding;
  // Its map is over the product's result.
  Input scales;

private:
  // Without one, each row has its own, in the lowest byte of its scale. A second tensor would take
  // a kernel of its own.
  std::optional<int64_t> fixedZeroPoint;
};

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_ACTIVATIONS_H
