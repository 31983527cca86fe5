// Recognises a quantised constant, however the model spells the operations that compute it.
#ifndef MLC_COMPILER_QUANTIZED_TRACE_H
#define MLC_COMPILER_QUANTIZED_TRACE_H

#include "compiler/dialect/dialect.h"

namespace mlc {

// The operands of an mlc.quantized.
struct Dequantization {
  FieldAttr code, zero, scale;
  bool allowsInt8Activations = false;
};

// Follows one element of a tensor back through views, elementwise operations and lookups, with its
// indices as unknowns. Nothing unless it comes to `(code - zero) * scale` of bits of constants.
std::optional<Dequantization> traceDequantization(mlir::Value tensor);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZED_TRACE_H
