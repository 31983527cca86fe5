#include "compiler/quantized/trace.h"

#include "compiler/constants/constants.h"
#include "compiler/quantized/element.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {
namespace {

// On the operation that multiplies by the scale; see mlc.quantized.
constexpr StringLiteral int8ActivationsAttrName = "mlc.int8_activations";

bool isNarrowFloat(Type type) { return isa<Float32Type, Float16Type, BFloat16Type>(type); }

// A value whose lowest `width` bits are bits of a constant.
struct Bits {
  // What the value has above them: nothing, zeros, copies of their last, or anything.
  enum class Above : uint8_t { Nothing, Zeros, Signs, Unknown };

  ElementsAttr data;
  AffineExpr first;
  int64_t width;
  Above above = Above::Nothing;
};

class Matcher {
public:
  explicit Matcher(RankedTensorType type) : type(type), tracer(type.getShape()) {}

  std::optional<Dequantization> match(Value tensor) const {
    AffineMap identity = AffineMap::getMultiDimIdentityMap(type.getRank(), type.getContext());
    TracedScalar element = tracer.elementOf(tensor, llvm::to_vector(identity.getResults()));
    if (Operation *known = element.as<QuantizedOp>())
      return reindex(cast<QuantizedOp>(known), element.indices);
    if (element.as<arith::TruncFOp>())
      element = tracer.operandOf(element, 0);
    Operation *product = element.as<arith::MulFOp>();
    if (!product || !isNarrowFloat(element.value.getType()))
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      Dequantization found{.scale = matchFloat(tracer.operandOf(element, 1 - side)),
                           .allowsInt8Activations =
                               product->getParentOp()->hasAttr(int8ActivationsAttrName)};
      std::tie(found.code, found.zero) = matchDifference(tracer.operandOf(element, side));
      if (found.code && found.zero && found.scale && found.code.getNumber().isInteger())
        return found;
    }
    return std::nullopt;
  }

private:
  FieldAttr makeField(ElementsAttr data, Type number, AffineExpr bit) const {
    AffineMap map = simplifyAffineMap(AffineMap::get(type.getRank(), 0, bit));
    return FieldAttr::get(type.getContext(), data, number, AffineMapAttr::get(map));
  }

  FieldAttr makeUniform(TypedAttr number) const {
    return makeField(DenseElementsAttr::get(RankedTensorType::get({}, number.getType()), number),
                     number.getType(), getAffineConstantExpr(0, type.getContext()));
  }
  FieldAttr makeUniform(int64_t number) const {
    return makeUniform(Builder(type.getContext()).getF32FloatAttr(static_cast<float>(number)));
  }

  Dequantization reindex(QuantizedOp known, ArrayRef<AffineExpr> indices) const {
    auto move = [&](FieldAttr field) {
      return makeField(field.getData(), field.getNumber(),
                       field.getBit().getValue().getResult(0).replaceDims(indices));
    };
    return {move(known.getCode()), move(known.getZero()), move(known.getScale()),
            known.getInt8Activations()};
  }

  // The code and the zero of a floating-point number.
  std::pair<FieldAttr, FieldAttr> matchDifference(const TracedScalar &level) const {
    if (level.as<arith::SubFOp>())
      return {matchFloat(tracer.operandOf(level, 0)), matchFloat(tracer.operandOf(level, 1))};
    if (FieldAttr code = matchFloat(level))
      return {code, makeUniform(0)};
    if (!level.as<arith::SIToFPOp>())
      return {};
    TracedScalar difference = tracer.operandOf(level, 0);
    while (difference.as<arith::ExtSIOp>())
      difference = tracer.operandOf(difference, 0);
    if (!difference.as<arith::SubIOp, arith::AddIOp>())
      return {};

    // With two bits to spare, the difference cannot wrap around.
    int64_t room = difference.value.getType().getIntOrFloatBitWidth() - 2;
    auto matchTerm = [&](unsigned number) {
      std::optional<Bits> bits = matchBits(tracer.operandOf(difference, number));
      return bits && bits->width <= room ? makeInteger(*bits) : nullptr;
    };
    bool isSum = difference.as<arith::AddIOp>();
    Value second = tracer.operandOf(difference, 1).value;
    if (APInt zero; second && matchPattern(second, m_ConstantInt(&zero)))
      return {matchTerm(0), zero.isSignedIntN(std::clamp<int64_t>(room, 1, 9))
                                ? makeUniform(isSum ? -zero.getSExtValue() : zero.getSExtValue())
                                : nullptr};
    return {matchTerm(0), isSum ? nullptr : matchTerm(1)};
  }

  // A floating-point number that is stored, or is a stored integer.
  FieldAttr matchFloat(const TracedScalar &number) const {
    if (!number.value || !isNarrowFloat(getElementTypeOrSelf(number.value)))
      return nullptr;
    if (number.as<arith::ExtFOp>())
      return matchFloat(tracer.operandOf(number, 0));
    if (number.as<arith::SIToFPOp, arith::UIToFPOp>()) {
      std::optional<Bits> bits = matchBits(number);
      return bits ? makeInteger(*bits) : nullptr;
    }
    if (FloatAttr constant; matchPattern(number.value, m_Constant(&constant)))
      return makeUniform(constant);
    std::optional<Bits> bits = matchStored(number);
    return bits ? makeField(bits->data, getElementTypeOrSelf(number.value), bits->first) : nullptr;
  }

  FieldAttr makeInteger(const Bits &bits) const {
    bool isSigned = bits.above == Bits::Above::Signs;
    if ((!isSigned && bits.above != Bits::Above::Zeros) || bits.width > 8 ||
        !llvm::isPowerOf2_64(bits.width))
      return nullptr;
    FieldAttr field =
        makeField(bits.data,
                  IntegerType::get(type.getContext(), bits.width,
                                   isSigned ? IntegerType::Signed : IntegerType::Unsigned),
                  bits.first);
    return bits.first.isMultipleOf(bits.width) ? field : nullptr;
  }

  static std::optional<Bits> matchStored(const TracedScalar &element) {
    ElementsAttr data;
    if (!element.value || !matchPattern(element.value, m_Constant(&data)) ||
        !data.getElementType().isIntOrFloat() || data.getElementType().isInteger(1))
      return std::nullopt;
    if (!isa<DenseIntOrFPElementsAttr>(data) && !getConstantData(data))
      return std::nullopt;
    int64_t width = data.getElementType().getIntOrFloatBitWidth();
    if (!llvm::isPowerOf2_64(width))
      return std::nullopt;
    int64_t stride = isa<SplatElementsAttr>(data) ? 0 : std::max<int64_t>(width, 8);
    return Bits{
        data,
        linearizeIndices(data.getContext(), element.indices, data.getShapedType().getShape()) *
            stride,
        width};
  }

  // The lowest `width` of `bits`, if they have that many.
  static std::optional<Bits> keepLowest(std::optional<Bits> bits, int64_t width,
                                        Bits::Above above) {
    if (!bits || bits->width < width)
      return std::nullopt;
    return Bits{bits->data, bits->first, width, above};
  }

  std::optional<Bits> matchBits(const TracedScalar &number) const {
    using enum Bits::Above;
    if (number.as<arith::ShRUIOp, arith::ShRSIOp>())
      return matchShift(number);
    if (!number.as<arith::AndIOp, arith::TruncIOp, arith::ExtUIOp, arith::ExtSIOp, arith::UIToFPOp,
                   arith::SIToFPOp>())
      return matchStored(number);
    std::optional<Bits> bits = matchBits(tracer.operandOf(number, 0));
    if (!bits)
      return std::nullopt;
    if (Operation *op = number.as<arith::AndIOp>()) {
      APInt mask;
      if (!matchPattern(op->getOperand(1), m_ConstantInt(&mask)) || !mask.isMask())
        return std::nullopt;
      return bits->above == Zeros && mask.countr_one() >= bits->width
                 ? bits
                 : keepLowest(bits, mask.countr_one(), mask.isAllOnes() ? Nothing : Zeros);
    }
    if (number.as<arith::TruncIOp>()) {
      int64_t width = number.value.getType().getIntOrFloatBitWidth();
      return width > bits->width ? bits : keepLowest(bits, width, Nothing);
    }
    bool isUnsigned = number.as<arith::ExtUIOp, arith::UIToFPOp>();
    if (bits->above == Nothing)
      bits->above = isUnsigned ? Zeros : Signs;
    else if (bits->above == Signs && isUnsigned)
      bits->above = Unknown;
    return bits;
  }

  std::optional<Bits> matchShift(const TracedScalar &shifted) const {
    using enum Bits::Above;
    AffineExpr distance = tracer.asIndex(tracer.operandOf(shifted, 1));
    std::optional<Interval> distances = distance ? tracer.boundsOf(distance) : std::nullopt;
    if (!distances || !shifted.value.getType().isInteger())
      return std::nullopt;
    bool isSigned = shifted.as<arith::ShRSIOp>(), isFixed = isa<AffineConstantExpr>(distance);
    TracedScalar source = tracer.operandOf(shifted, 0);
    // Up and down again extends the lowest bits.
    if (isFixed && source.as<arith::ShLIOp>() &&
        tracer.asIndex(tracer.operandOf(source, 1)) == distance)
      return keepLowest(matchBits(tracer.operandOf(source, 0)),
                        shifted.value.getType().getIntOrFloatBitWidth() - distances->most,
                        isSigned ? Signs : Zeros);

    std::optional<Bits> bits = matchBits(source);
    if (!bits || bits->width <= distances->most)
      return std::nullopt;
    if (!isFixed || (bits->above == Signs && !isSigned))
      bits->above = Unknown;
    else if (bits->above == Nothing)
      bits->above = isSigned ? Signs : Zeros;
    return Bits{bits->data, bits->first + distance, bits->width - distances->most, bits->above};
  }

  RankedTensorType type;
  ElementTracer tracer;
};

} // namespace

std::optional<Dequantization> traceDequantization(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || !isNarrowFloat(type.getElementType()))
    return std::nullopt;
  return Matcher(type).match(tensor);
}

} // namespace mlc
