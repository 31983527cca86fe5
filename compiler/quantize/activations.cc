#include "compiler/quantize/activations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Whether no element is below zero. NaN may be among them.
bool isNonNegative(GenericOp op, Value value);

bool isNonNegative(Value tensor) {
  if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>())
    return llvm::all_of(concat.getInputs(), [](Value part) { return isNonNegative(part); });
  GenericOp producer = getProducer(tensor);
  return isElementwise(producer) && isNonNegative(producer, getYielded(producer));
}

bool isNonNegative(GenericOp op, Value value) {
  APFloat constant(0.0);
  if (matchPattern(value, m_ConstantFloat(&constant)))
    return !constant.isNegative();
  Operation *definition = value.getDefiningOp();
  auto holds = [&](Value operand) { return isNonNegative(op, operand); };
  if (isa_and_present<arith::MaximumFOp>(definition))
    return llvm::any_of(definition->getOperands(), holds);
  if (isa_and_present<arith::MinimumFOp, arith::MinNumFOp>(definition))
    return llvm::all_of(definition->getOperands(), holds);
  auto select = dyn_cast_if_present<arith::SelectOp>(definition);
  auto compare = select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!compare)
    return false;
  // A maximum spelled as a comparison keeps its left side only where that is the greater.
  using enum arith::CmpFPredicate;
  auto holdsWhen = [&](Value chosen, ArrayRef<arith::CmpFPredicate> predicates) {
    bool isBounded =
        chosen == compare.getLhs() && llvm::is_contained(predicates, compare.getPredicate());
    return (isBounded && holds(compare.getRhs())) || holds(chosen);
  };
  return holdsWhen(select.getTrueValue(), {OGT, OGE, UGT, UGE}) &&
         holdsWhen(select.getFalseValue(), {OLT, OLE, ULT, ULE});
}

// Adding this leaves the nearest integer in the low bits, and is defined for NaN too.
constexpr float rounder = 0x1.8p23F;

// Writes the arithmetic of one body.
class Scalars {
public:
  Scalars(OpBuilder &builder, Location loc) : b(loc, builder) {}

  template <typename Op>
  Value apply(Value x, Value y) {
    return b.createOrFold<Op>(x, y);
  }
  Value real(float value) { return arith::ConstantOp::create(b, b.getF32FloatAttr(value)); }
  Value integer(int64_t value) { return arith::ConstantIntOp::create(b, value, 32); }
  Value bitsOf(Value x) { return arith::BitcastOp::create(b, b.getI32Type(), x); }
  Value fromBits(Value x) { return arith::BitcastOp::create(b, b.getF32Type(), x); }
  Value mask(Value bits, int64_t kept) { return apply<arith::AndIOp>(bits, integer(kept)); }

  // What one of `count` codes across `range` is worth. It has a reciprocal.
  Value divide(Value range, float count) {
    return apply<arith::MulFOp>(apply<arith::MaximumFOp>(range, real(0x1p-100F)), real(1 / count));
  }

  ImplicitLocOpBuilder b;
};

// Finds each row's scale. As integers, the bits of floats of one sign order like their magnitudes,
// with NaN last, and take one instruction to compare.
class RowScaler {
public:
  RowScaler(OpBuilder &builder, Location loc, Sizes &sizes, Value tensor, AffineMap toRow)
      : builder(builder), loc(loc), sizes(sizes), tensor(tensor), toRow(toRow) {}

  // `count` codes reach the largest magnitude.
  Value aroundZero(float count) {
    Value largest = findLargest<arith::MaxSIOp>(INT32_MAX);
    return forEachRow(largest,
                      [&](Scalars &s, ValueRange x) { return s.divide(s.fromBits(x[0]), count); });
  }

  // The scales and the zero points of codes that reach from the least to the greatest.
  ValueRange withZeroPoint() {
    Value greatest = findLargest<arith::MaxSIOp>(-1), least = findLargest<arith::MaxUIOp>(-1);
    Shape shape = sizes.shapeOf(least);
    SmallVector<Value> outputs = {createEmpty(builder, loc, sizes, shape, builder.getF32Type()),
                                  createEmpty(builder, loc, sizes, shape, builder.getI32Type())};
    auto body = [&](OpBuilder &b, Location, ValueRange x) {
      Scalars s(b, loc);
      // Without a sign bit, the row has nothing below zero.
      Value negative = s.apply<arith::XOrIOp>(x[0], s.integer(INT32_MIN));
      Value below = s.fromBits(s.apply<arith::MaxSIOp>(negative, s.integer(0)));
      // Halves cannot overflow. A spare code covers the rounding of the zero point.
      auto half = [&](Value value) { return s.apply<arith::MulFOp>(value, s.real(0.5)); };
      Value scale = s.divide(s.apply<arith::AddFOp>(half(below), half(s.fromBits(x[1]))), 127);
      Value point = s.apply<arith::AddFOp>(s.apply<arith::DivFOp>(below, scale), s.real(rounder));
      // A slightly larger scale keeps the least element from rounding to below code 0.
      scale = s.apply<arith::MulFOp>(scale, s.real(1 + 0x1p-13F));
      linalg::YieldOp::create(b, loc, ValueRange{scale, s.mask(s.bitsOf(point), 255)});
    };
    return GenericOp::create(
               builder, loc, ValueRange(outputs).getTypes(), ValueRange{least, greatest}, outputs,
               SmallVector<AffineMap>(4, builder.getMultiDimIdentityMap(shape.size())),
               SmallVector<utils::IteratorType>(shape.size(), utils::IteratorType::parallel), body)
        .getResults();
  }

  Value forEachRow(Value rows, function_ref<Value(Scalars &, ValueRange)> body) {
    return mapElements(builder, loc, sizes, rows, builder.getF32Type(), {},
                       [&](OpBuilder &b, ValueRange x) {
                         Scalars s(b, loc);
                         return body(s, x);
                       });
  }

private:
  template <typename Max>
  Value findLargest(int64_t keptBits) {
    Input input{tensor, builder.getMultiDimIdentityMap(toRow.getNumDims())};
    return createReduction(builder, loc, sizes, sizes.shapeOf(tensor), toRow, builder.getI32Type(),
                           input, [&](OpBuilder &b, ValueRange x) {
                             Scalars s(b, loc);
                             return s.apply<Max>(s.mask(s.bitsOf(x[0]), keptBits), x[1]);
                           });
  }

  OpBuilder &builder;
  Location loc;
  Sizes &sizes;
  Value tensor;
  AffineMap toRow;
};

} // namespace

QuantizedActivation::QuantizedActivation(OpBuilder &builder, Sizes &sizes, Layer &layer,
                                         IntegerType type) {
  Location loc = layer.op.getLoc();
  Value activation = layer.getUnpadded();
  AffineMap read = layer.left.map();
  SmallVector<unsigned> rowDims;
  for (auto [dim, index] : llvm::enumerate(read.getResults()))
    if (!layer.isSummed(index) && sizes.of(activation, dim) == sizes.of(layer.left.tensor(), dim))
      rowDims.push_back(dim);
  AffineMap toRow =
      AffineMap::getMultiDimMapWithTargets(read.getNumResults(), rowDims, builder.getContext());
  AffineMap fromResult = layer.overResult(toRow.compose(read));

  RowScaler scaler(builder, loc, sizes, activation, toRow);
  // Padding is one value for all rows.
  if (bool isUnsigned = isNonNegative(activation); isUnsigned || layer.pad) {
    fixedZeroPoint = isUnsigned ? 0 : 128;
    padding = arith::ConstantOp::create(
        builder, loc, IntegerAttr::get(type, APInt(type.getWidth(), fixedZeroPoint)));
    scales = {scaler.aroundZero(isUnsigned ? 255 : 127), fromResult};
  } else {
    ValueRange rows = scaler.withZeroPoint();
    scales = {rows[0], fromResult};
    zeroPoints = {rows[1], fromResult};
  }

  Value inverses = scaler.forEachRow(scales.tensor, [](Scalars &s, ValueRange x) {
    return s.apply<arith::DivFOp>(s.real(1), x[0]);
  });
  SmallVector<Input> rows = {{inverses, toRow}};
  if (zeroPoints)
    rows.push_back({zeroPoints->tensor, toRow});
  codes = mapElements(builder, loc, sizes, activation, type, rows, [&](OpBuilder &b, ValueRange x) {
    Scalars s(b, loc);
    Value point = zeroPoints ? x[2] : s.integer(fixedZeroPoint);
    Value zero = s.apply<arith::OrIOp>(point, s.integer(std::bit_cast<int32_t>(rounder)));
    Value shifted = s.apply<arith::AddFOp>(s.apply<arith::MulFOp>(x[0], x[1]), s.fromBits(zero));
    return arith::TruncIOp::create(b, loc, type, s.bitsOf(shifted));
  });
}

} // namespace mlc
