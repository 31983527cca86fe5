#include "frontend/builder/constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc::importer {

Tensor constantFromBytes(Builder &b, Element type, const Shape &shape, StringRef bytes,
                         std::shared_ptr<const void> owner) {
  RankedTensorType tensorType = b.typeOf(type, shape);
  int64_t needed = tensorType.getNumElements() * bytesOf(type);
  if (std::cmp_not_equal(bytes.size(), needed))
    refuse("it has " + Twine(bytes.size()) + " bytes of data, but " + nameOf(type) +
           describe(shape) + " needs " + Twine(needed));
  if (isSmall(shape)) {
    Scalars elements;
    for (; !bytes.empty(); bytes = bytes.drop_front(bytesOf(type))) {
      int64_t bits = 0;
      std::memcpy(&bits, bytes.data(), bytesOf(type));
      Element integer = bitsOf(type) == 16   ? Element::I16
                        : bitsOf(type) == 32 ? Element::I32
                                             : Element::I64;
      elements.push_back(isFloat(type) ? bitcast(b.scalar(integer, bits), type)
                                       : b.scalar(type, type == Element::Bool ? bits != 0 : bits));
    }
    return b.fromElements(type, shape, elements);
  }
  ArrayRef<char> data(bytes.data(), bytes.size());
  AsmResourceBlob blob = owner ? AsmResourceBlob(
                                     data, bytesOf(type), [owner](void *, size_t, size_t) {}, false)
                               : HeapAsmResourceBlob::allocateAndCopyWithAlign(data, 64, false);
  // MLIR would make a repeated name unique by trying every suffix in turn.
  std::string name = "weight_" + std::to_string(b.weightCount++);
  return {arith::ConstantOp::create(
              b.ir, b.loc, DenseResourceElementsAttr::get(tensorType, name, std::move(blob))),
          type, shape};
}

List<double> numbersIn(const Tensor &tensor) {
  if (tensor.elements)
    return tensor.elements->map([](const Scalar &x) { return x.constant().value_or(NAN); });
  DenseResourceElementsAttr resource;
  if (!matchPattern(tensor.value, m_Constant(&resource)) ||
      !(isFloat(tensor.type) || tensor.type == Element::U8))
    refuse("a tensor of " + nameOf(tensor.type) + " stands where constant floats are needed");
  auto real = dyn_cast<FloatType>(resource.getElementType());
  size_t width = bytesOf(tensor.type);
  List<double> numbers;
  for (ArrayRef<char> data = resource.getData(); !data.empty(); data = data.drop_front(width)) {
    uint64_t bits = 0;
    std::memcpy(&bits, data.data(), width);
    numbers.push_back(
        real ? APFloat(real.getFloatSemantics(), APInt(8 * width, bits)).convertToDouble()
             : static_cast<double>(bits));
  }
  return numbers;
}

bool isZero(const Tensor &tensor) {
  if (tensor.elements)
    return llvm::all_of(*tensor.elements, [](const Scalar &x) { return x.constant() == 0.0; });
  DenseResourceElementsAttr resource;
  return matchPattern(tensor.value, m_Constant(&resource)) &&
         llvm::all_of(resource.getData(), [](char byte) { return byte == 0; });
}

bool isFinite(const Tensor &tensor) {
  if (tensor.elements)
    return llvm::all_of(*tensor.elements,
                        [](const Scalar &x) { return std::isfinite(x.constant().value_or(NAN)); });
  DenseResourceElementsAttr resource;
  if (!matchPattern(tensor.value, m_Constant(&resource)))
    return false;
  // Only those have every bit of their exponent set.
  const llvm::fltSemantics &format = cast<FloatType>(resource.getElementType()).getFloatSemantics();
  uint64_t exponent = APFloat::getInf(format).bitcastToAPInt().getZExtValue();
  size_t width = bytesOf(tensor.type);
  for (ArrayRef<char> data = resource.getData(); !data.empty(); data = data.drop_front(width)) {
    uint64_t bits = 0;
    std::memcpy(&bits, data.data(), width);
    if ((bits & exponent) == exponent)
      return false;
  }
  return true;
}

} // namespace mlc::importer
