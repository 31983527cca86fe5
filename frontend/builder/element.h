// The types of tensors' elements.
#ifndef MLC_FRONTEND_BUILDER_ELEMENT_H
#define MLC_FRONTEND_BUILDER_ELEMENT_H

#include "mlir/IR/Types.h"

#include <cstdint>

namespace mlc::importer {

// Numbered as in ONNX's TensorProto. A 4-bit integer is held in a byte.
enum class Element : uint8_t {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  // A string, held as the number of one of the model's labels.
  Text = 8,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  U4 = 21,
  I4 = 22,
  // MLIR's index, which no value of a model has.
  Index = 255,
};

// Refuses the types that mlc does not compute with, by name.
Element elementFromOnnx(int64_t code);

// As ONNX spells it: "float", "uint8".
llvm::StringRef nameOf(Element type);
bool isFloat(Element type);
bool isUnsigned(Element type);
unsigned bitsOf(Element type);
inline unsigned bytesOf(Element type) { return (bitsOf(type) + 7) / 8; }
mlir::Type mlirType(mlir::MLIRContext *context, Element type);

// The type that arithmetic on `type` is done in: f32 for the 16-bit floats.
inline Element widened(Element type) {
  return type == Element::F16 || type == Element::BF16 ? Element::F32 : type;
}

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_ELEMENT_H
