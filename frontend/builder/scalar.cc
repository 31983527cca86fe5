#include "frontend/builder/scalar.h"

#include "frontend/builder/builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// Indices from floats stay where sums of a few cannot overflow.
constexpr double kLargestIndex = 0x1p52;

template <typename Op, typename... Arguments>
Scalar emit(Builder &b, Element type, Arguments... arguments) {
  return {b, b.ir.createOrFold<Op>(b.loc, arguments...), type};
}

Scalar floatConstant(Builder &b, Element type, double number) {
  return emit<arith::ConstantOp>(b, type, b.ir.getFloatAttr(b.typeOf(type), number));
}

Scalar integerConstant(Builder &b, Element type, int64_t number) {
  APInt bits(type == Element::Bool ? 1 : 8 * bytesOf(type), number, /*isSigned=*/true,
             /*implicitTrunc=*/true);
  return emit<arith::ConstantOp>(b, type, b.ir.getIntegerAttr(b.typeOf(type), bits));
}

template <typename Op>
Scalar convert(const Scalar &x, Element type) {
  return emit<Op>(x.builder(), type, x.builder().typeOf(type), x.value());
}

Scalar fromFloat(const Scalar &x, Element type) {
  if (isFloat(type)) {
    // MLIR does not fold a conversion that rounds.
    if (std::optional<double> number = x.constant())
      return floatConstant(x.builder(), type, *number);
    if (bitsOf(type) == bitsOf(x.type()))
      return x.to(Element::F32).to(type);
    return bitsOf(type) > bitsOf(x.type()) ? convert<arith::ExtFOp>(x, type)
                                           : convert<arith::TruncFOp>(x, type);
  }
  if (type == Element::Index)
    return clamp(select(isNan(x), 0, x), -kLargestIndex, kLargestIndex).to(Element::I64).to(type);
  if (type == Element::U64)
    return convert<arith::FPToUIOp>(x, type);
  // Through a wider signed type, a value out of range wraps as it does in other runtimes.
  Element wide = bitsOf(type) < 32 || type == Element::I32 ? Element::I32 : Element::I64;
  return convert<arith::FPToSIOp>(x, wide).to(type);
}

Scalar fromInteger(const Scalar &x, Element type) {
  bool isSigned = !isUnsigned(x.type());
  if (x.type() == Element::Index)
    return convert<arith::IndexCastOp>(x, Element::I64).to(type);
  if (type == Element::Index)
    return convert<arith::IndexCastOp>(x.to(Element::I64), type);
  if (isFloat(type))
    return isSigned ? convert<arith::SIToFPOp>(x, type) : convert<arith::UIToFPOp>(x, type);
  if (bitsOf(type) == 4) {
    Scalar byte = x.to(isUnsigned(type) ? Element::U8 : Element::I8);
    return {x.builder(), ((byte << 4) >> 4).value(), type};
  }
  if (x.value().getType() == x.builder().typeOf(type))
    return {x.builder(), x.value(), type};
  if (bitsOf(type) < bitsOf(x.type()))
    return convert<arith::TruncIOp>(x, type);
  return isSigned ? convert<arith::ExtSIOp>(x, type) : convert<arith::ExtUIOp>(x, type);
}

std::pair<Scalar, Scalar> unify(Builder &b, const Scalar &left, const Scalar &right) {
  if (!left.isLiteral() && !right.isLiteral() && left.type() != right.type())
    refuse("its inputs mix the types " + nameOf(left.type()) + " and " + nameOf(right.type()));
  Element type = left.isLiteral() ? right.type() : left.type();
  return {left.in(b, type), right.in(b, type)};
}

template <typename Float, typename Signed, typename Unsigned = Signed>
Scalar arithmetic(const Scalar &a, const Scalar &b) {
  if (isFloat(a.type()))
    return emit<Float>(a.builder(), a.type(), a.value(), b.value());
  return isUnsigned(a.type()) ? emit<Unsigned>(a.builder(), a.type(), a.value(), b.value())
                              : emit<Signed>(a.builder(), a.type(), a.value(), b.value());
}

template <typename Signed, typename Unsigned = Signed>
Scalar bitwise(const Scalar &a, const Scalar &b) {
  if (isFloat(a.type()))
    refuse("it needs integers, not " + nameOf(a.type()));
  return arithmetic<Signed, Signed, Unsigned>(a, b);
}

Scalar compare(const Scalar &a, const Scalar &b, arith::CmpFPredicate ifFloat,
               arith::CmpIPredicate ifSigned, arith::CmpIPredicate ifUnsigned) {
  if (isFloat(a.type()))
    return emit<arith::CmpFOp>(a.builder(), Element::Bool, ifFloat, a.value(), b.value());
  return emit<arith::CmpIOp>(a.builder(), Element::Bool,
                             isUnsigned(a.type()) ? ifUnsigned : ifSigned, a.value(), b.value());
}

} // namespace

std::optional<double> Scalar::constant() const {
  APFloat real(0.0);
  APInt integer;
  if (isLiteral())
    return std::nullopt;
  if (matchPattern(ssa, m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (matchPattern(ssa, m_ConstantInt(&integer)))
    return integer.roundToDouble(!isUnsigned(element));
  return std::nullopt;
}

Scalar Scalar::in(Builder &builder, Element type) const {
  if (isLiteral()) {
    if (const auto *real = std::get_if<double>(&literal))
      return floatConstant(builder, Element::F64, *real).to(type);
    Dim dim = std::get<Dim>(literal);
    if (!dim.isConstant() || type == Element::Index)
      return type == Element::Bool
                 ? Scalar(builder, builder.dims.truthOf(negation(equal(dim, 0))), type)
                 : Scalar(builder, builder.dims.valueOf(dim), Element::Index).to(type);
    return isFloat(type) ? floatConstant(builder, type, static_cast<double>(dim.constant()))
                         : integerConstant(builder, type, dim.constant());
  }
  if (type == element)
    return *this;
  if (type == Element::Bool)
    return *this != 0;
  return isFloat(element) ? fromFloat(*this, type) : fromInteger(*this, type);
}

Scalar Scalar::apply(Binary operation, const Scalar &left, const Scalar &right) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  auto [a, b] = unify(left.isLiteral() ? right.builder() : left.builder(), left, right);
  switch (operation) {
  case Binary::Add:
    return arithmetic<arith::AddFOp, arith::AddIOp>(a, b);
  case Binary::Sub:
    return arithmetic<arith::SubFOp, arith::SubIOp>(a, b);
  case Binary::Mul:
    return arithmetic<arith::MulFOp, arith::MulIOp>(a, b);
  case Binary::Div:
    return arithmetic<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(a, b);
  case Binary::Rem:
    // MLIR folds arith.remf by another rule than it lowers it by.
    if (auto x = a.constant(), y = b.constant(); isFloat(a.type()) && x && y)
      return floatConstant(a.builder(), a.type(), std::fmod(*x, *y));
    return arithmetic<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(a, b);
  case Binary::And:
    return bitwise<arith::AndIOp>(a, b);
  case Binary::Or:
    return bitwise<arith::OrIOp>(a, b);
  case Binary::Xor:
    return bitwise<arith::XOrIOp>(a, b);
  case Binary::Left:
    return bitwise<arith::ShLIOp>(a, b);
  case Binary::Right:
    return bitwise<arith::ShRSIOp, arith::ShRUIOp>(a, b);
  case Binary::Eq:
    return compare(a, b, F::OEQ, I::eq, I::eq);
  case Binary::Ne:
    return compare(a, b, F::UNE, I::ne, I::ne);
  case Binary::Lt:
    return compare(a, b, F::OLT, I::slt, I::ult);
  case Binary::Le:
    return compare(a, b, F::OLE, I::sle, I::ule);
  case Binary::Min:
    return arithmetic<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(a, b);
  case Binary::Max:
    return arithmetic<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(a, b);
  case Binary::MaxNum:
    return arithmetic<arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>(a, b);
  case Binary::Pow:
    return emit<math::PowFOp>(a.builder(), a.type(), a.value(), b.value());
  }
  llvm_unreachable("every operation returns");
}

Scalar Scalar::operator-() const {
  return isFloat(element) ? emit<arith::NegFOp>(*owner, element, ssa) : 0 - *this;
}

Scalar select(const Scalar &condition, const Scalar &a, const Scalar &b) {
  auto [yes, no] = unify(condition.builder(), a, b);
  return emit<arith::SelectOp>(condition.builder(), yes.type(), condition.value(), yes.value(),
                               no.value());
}

Scalar clamp(const Scalar &x, const Scalar &low, const Scalar &high) {
  if (!isFloat(x.type()))
    return min(max(x, low), high);
  // Each of these is one instruction, where arith.maximumf is six.
  Scalar raised = select(x < low, low, x);
  return select(raised > high, high, raised);
}

Scalar isWithin(const Scalar &x, const Scalar &size) { return (x >= 0) & (x < size); }

Scalar floorMod(const Scalar &a, const Scalar &b) {
  Scalar rest = a % b;
  Scalar divisor = b.in(rest.builder(), rest.type());
  return select((rest != 0) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest);
}

Scalar bitcast(const Scalar &x, Element type) { return convert<arith::BitcastOp>(x, type); }

Scalar abs(const Scalar &x) {
  return isFloat(x.type()) ? mathFunction("absf", x) : select(x < 0, -x, x);
}

Scalar isNan(const Scalar &x) {
  if (!isFloat(x.type()))
    return x.builder().scalar(Element::Bool, 0);
  return emit<arith::CmpFOp>(x.builder(), Element::Bool, arith::CmpFPredicate::UNO, x.value(),
                             x.value());
}

Scalar power(const Scalar &x, double exponent) {
  if (exponent == 1)
    return x;
  if (exponent == 2 || exponent == 3)
    return power(x, exponent - 1) * x;
  if (exponent == 4)
    return power(x * x, 2);
  if (exponent == 0.5)
    return sqrt(x);
  if (exponent == -0.5 || exponent == -1 || exponent == -2)
    return 1 / power(x, -exponent);
  return pow(x, exponent);
}

Scalar mathFunction(StringRef name, const Scalar &x) {
  if (!isFloat(x.type()))
    return mathFunction(name, x.to(Element::F64)).to(x.type());
  Builder &b = x.builder();
  Operation *op =
      b.ir.create(b.loc, b.ir.getStringAttr("math." + name), x.value(), x.value().getType());
  SmallVector<Value, 1> folded;
  if (succeeded(b.ir.tryFold(op, folded)) && !folded.empty())
    return {b, folded[0], x.type()};
  return {b, op->getResult(0), x.type()};
}

} // namespace mlc::importer
