// Rounds a product's activation to 8 bits, with scales that are found at run time.
#ifndef MLC_COMPILER_QUANTIZE_ACTIVATIONS_H
#define MLC_COMPILER_QUANTIZE_ACTIVATIONS_H

#include "compiler/simplify/layer.h"

namespace mlc {

// An element is `(code - zero point) * scale`. All that one sum may mix is a row, and shares both.
class QuantizedActivation {
public:
  QuantizedActivation(mlir::OpBuilder &builder, Sizes &sizes, Layer &layer, mlir::IntegerType type);

  // From 0 to 255, in place of the unpadded activation.
  mlir::Value codes;
  mlir::Value padding;
  // Their maps are over the product's result.
  Input scales;
  // An i32 for each row, unless all have `fixedZeroPoint`.
  std::optional<Input> zeroPoints;
  int64_t fixedZeroPoint = 0;
};

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZE_ACTIVATIONS_H
