#include "compiler/quantized/expand.h"

#include "compiler/constants/constants.h"
#include "compiler/quantized/view.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;

namespace mlc {

static Value readField(ImplicitLocOpBuilder &b, QuantizedOp weight, FieldAttr field,
                       ValueRange indices) {
  ArrayRef<char> bytes = getFieldBytes(field);
  int64_t wordBytes = getElementBytes(field.getNumber());
  auto type = RankedTensorType::get(std::ssize(bytes) / wordBytes, b.getIntegerType(8 * wordBytes));
  OpBuilder outside(weight);
  return extractNumber(b, createConstant(outside, weight.getLoc(), type, bytes),
                       field.getBit().getValue().getResult(0), indices, field.getNumber());
}

static Value readElement(ImplicitLocOpBuilder &b, QuantizedOp weight, ValueRange indices) {
  Value code = readField(b, weight, weight.getCode(), indices);
  Value zero = readField(b, weight, weight.getZero(), indices);
  return dequantize(b, code, zero, readField(b, weight, weight.getScale(), indices),
                    weight.getType().getElementType());
}

void expandQuantized(OpOperand &use) {
  auto weight = use.get().getDefiningOp<QuantizedOp>();
  ImplicitLocOpBuilder b(weight.getLoc(), weight->getNextNode());
  auto type = cast<RankedTensorType>(weight.getType());
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  auto body = [&](OpBuilder &at, Location loc, ValueRange) {
    ImplicitLocOpBuilder inner(loc, at);
    SmallVector<Value> indices;
    for (int64_t loop = 0; loop < type.getRank(); ++loop)
      indices.push_back(linalg::IndexOp::create(inner, loop));
    linalg::YieldOp::create(inner, readElement(inner, weight, indices));
  };
  use.set(linalg::GenericOp::create(
              b, type, ValueRange(), empty, b.getMultiDimIdentityMap(type.getRank()),
              SmallVector<utils::IteratorType>(type.getRank(), utils::IteratorType::parallel), body)
              .getResult(0));
}

void expandQuantizedLookups(Operation *parent) {
  parent->walk([](tensor::ExtractOp lookup) {
    auto weight = lookup.getTensor().getDefiningOp<QuantizedOp>();
    if (!weight)
      return;
    ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
    lookup.replaceAllUsesWith(readElement(b, weight, lookup.getIndices()));
    lookup.erase();
  });
}

Value extractNumber(ImplicitLocOpBuilder &b, Value words, ArrayRef<AffineExpr> place,
                    ValueRange unknowns, Type number) {
  Type word = getElementTypeOrSelf(words);
  int64_t wordBits = word.getIntOrFloatBitWidth(), bits = number.getIntOrFloatBitWidth();
  auto compute = [&](AffineExpr expr) {
    return affine::expandAffineExpr(b, b.getLoc(), simplifyAffineExpr(expr, unknowns.size(), 0),
                                    unknowns, {});
  };
  AffineExpr bit = place.consume_back();
  SmallVector<Value> indices = llvm::map_to_vector(place, compute);
  indices.push_back(compute(bit.floorDiv(wordBits)));
  Value value = tensor::ExtractOp::create(b, words, indices);
  // The number moves to the top of the word, and then down with its sign or with zeros.
  if (bits < wordBits) {
    Value above = compute(wordBits - bits - bit % wordBits);
    value = arith::ShLIOp::create(b, value, arith::IndexCastOp::create(b, word, above));
    Value spare = arith::ConstantIntOp::create(b, word, wordBits - bits);
    value = number.isSignedInteger() ? Value(arith::ShRSIOp::create(b, value, spare))
                                     : arith::ShRUIOp::create(b, value, spare);
  }
  if (isa<FloatType>(number))
    value = arith::BitcastOp::create(
        b, number, convertScalarToDtype(b, b.getLoc(), value, b.getIntegerType(bits), true));
  return convertScalarToDtype(b, b.getLoc(), value, b.getF32Type(), number.isUnsignedInteger());
}

Value dequantize(ImplicitLocOpBuilder &b, Value code, Value zero, Value scale, Type type) {
  Value real = arith::MulFOp::create(b, arith::SubFOp::create(b, code, zero), scale);
  return convertScalarToDtype(b, b.getLoc(), real, type, /*isUnsignedCast=*/false);
}

} // namespace mlc
