#include "frontend/builder/element.h"

#include "frontend/builder/errors.h"
#include "mlir/IR/Builders.h"

#include <array>

namespace mlc::importer {
namespace {

struct Description {
  llvm::StringLiteral name;
  // Zero if the type is not supported.
  unsigned bits;
};

constexpr std::array<Description, 27> kTypes{
    {{"undefined", 0},      {"float", 32},     {"uint8", 8},
     {"int8", 8},           {"uint16", 16},    {"int16", 16},
     {"int32", 32},         {"int64", 64},     {"string", 64},
     {"bool", 1},           {"float16", 16},   {"double", 64},
     {"uint32", 32},        {"uint64", 64},    {"complex64", 0},
     {"complex128", 0},     {"bfloat16", 16},  {"float8e4m3fn", 0},
     {"float8e4m3fnuz", 0}, {"float8e5m2", 0}, {"float8e5m2fnuz", 0},
     {"uint4", 4},          {"int4", 4},       {"float4e2m1", 0},
     {"float8e8m0", 0},     {"uint2", 0},      {"int2", 0}}};

const Description &describe(Element type) {
  return kTypes[static_cast<size_t>(type == Element::Index ? Element::I64 : type)];
}

} // namespace

Element elementFromOnnx(int64_t code) {
  if (static_cast<uint64_t>(code) >= kTypes.size())
    refuse("the element type " + llvm::Twine(code) + " is unknown");
  if (kTypes[code].bits == 0 || code == static_cast<int64_t>(Element::Text))
    refuse("the element type " + kTypes[code].name + " is not supported");
  return static_cast<Element>(code);
}

llvm::StringRef nameOf(Element type) { return describe(type).name; }

unsigned bitsOf(Element type) { return describe(type).bits; }

bool isFloat(Element type) { return widened(type) == Element::F32 || type == Element::F64; }

bool isUnsigned(Element type) { return type == Element::Bool || nameOf(type).starts_with("u"); }

mlir::Type mlirType(mlir::MLIRContext *context, Element type) {
  mlir::Builder builder(context);
  switch (type) {
  case Element::F16:
    return builder.getF16Type();
  case Element::BF16:
    return builder.getBF16Type();
  case Element::F32:
    return builder.getF32Type();
  case Element::F64:
    return builder.getF64Type();
  case Element::Bool:
    return builder.getI1Type();
  case Element::Index:
    return builder.getIndexType();
  default:
    return builder.getIntegerType(8 * bytesOf(type));
  }
}

} // namespace mlc::importer
