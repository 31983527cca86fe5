// Turns an mlc.quantized back into upstream operations.
#ifndef MLC_COMPILER_QUANTIZED_EXPAND_H
#define MLC_COMPILER_QUANTIZED_EXPAND_H

#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// Gives this use the whole tensor, computed by a linalg.generic.
void expandQuantized(mlir::OpOperand &use);

// Makes each tensor.extract from one, inside `parent`, compute just its element.
void expandQuantizedLookups(mlir::Operation *parent);

// Reads a `number`, as a field has, from within one of the integers `words`, as an f32. Its `place`
// is a function of `unknowns`, and counts bits along the last axis.
mlir::Value extractNumber(mlir::ImplicitLocOpBuilder &b, mlir::Value words,
                          llvm::ArrayRef<mlir::AffineExpr> place, mlir::ValueRange unknowns,
                          mlir::Type number);

// `(code - zero) * scale`, rounded to `type`.
mlir::Value dequantize(mlir::ImplicitLocOpBuilder &b, mlir::Value code, mlir::Value zero,
                       mlir::Value scale, mlir::Type type);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZED_EXPAND_H
