// One number in the IR, with operators that emit the arithmetic for its type.
#ifndef MLC_FRONTEND_BUILDER_SCALAR_H
#define MLC_FRONTEND_BUILDER_SCALAR_H

#include "frontend/builder/dim.h"
#include "frontend/builder/element.h"

#include <variant>

namespace mlc::importer {

class Builder;

// A Scalar made from a C++ number or a Dim is a literal: it takes the type of the Scalar that it
// meets. Operations on constants fold.
class Scalar {
public:
  Scalar() = default;
  Scalar(Builder &builder, mlir::Value value, Element type)
      : owner(&builder), ssa(value), element(type) {}
  Scalar(double number) : literal(number) {}
  Scalar(Dim number) : literal(number) {}
  template <std::integral T>
  Scalar(T number) : literal(Dim(number)) {}

  [[nodiscard]] bool isLiteral() const { return owner == nullptr; }
  // These three are not for a literal.
  [[nodiscard]] Builder &builder() const { return *owner; }
  [[nodiscard]] mlir::Value value() const { return ssa; }
  [[nodiscard]] Element type() const { return element; }

  [[nodiscard]] std::optional<double> constant() const;
  // Converts as C does. A float that becomes an index saturates.
  [[nodiscard]] Scalar to(Element type) const { return in(*owner, type); }
  // The same, for what may be a literal.
  [[nodiscard]] Scalar in(Builder &builder, Element type) const;

  // Integer division truncates, and does not check its divisor.
  friend Scalar operator+(const Scalar &a, const Scalar &b) { return apply(Binary::Add, a, b); }
  friend Scalar operator-(const Scalar &a, const Scalar &b) { return apply(Binary::Sub, a, b); }
  friend Scalar operator*(const Scalar &a, const Scalar &b) { return apply(Binary::Mul, a, b); }
  friend Scalar operator/(const Scalar &a, const Scalar &b) { return apply(Binary::Div, a, b); }
  friend Scalar operator%(const Scalar &a, const Scalar &b) { return apply(Binary::Rem, a, b); }
  friend Scalar operator&(const Scalar &a, const Scalar &b) { return apply(Binary::And, a, b); }
  friend Scalar operator|(const Scalar &a, const Scalar &b) { return apply(Binary::Or, a, b); }
  friend Scalar operator^(const Scalar &a, const Scalar &b) { return apply(Binary::Xor, a, b); }
  friend Scalar operator<<(const Scalar &a, const Scalar &b) { return apply(Binary::Left, a, b); }
  friend Scalar operator>>(const Scalar &a, const Scalar &b) { return apply(Binary::Right, a, b); }
  friend Scalar operator==(const Scalar &a, const Scalar &b) { return apply(Binary::Eq, a, b); }
  friend Scalar operator!=(const Scalar &a, const Scalar &b) { return apply(Binary::Ne, a, b); }
  friend Scalar operator<(const Scalar &a, const Scalar &b) { return apply(Binary::Lt, a, b); }
  friend Scalar operator<=(const Scalar &a, const Scalar &b) { return apply(Binary::Le, a, b); }
  friend Scalar operator>(const Scalar &a, const Scalar &b) { return b < a; }
  friend Scalar operator>=(const Scalar &a, const Scalar &b) { return b <= a; }
  // A NaN in either operand is the result.
  friend Scalar min(const Scalar &a, const Scalar &b) { return apply(Binary::Min, a, b); }
  friend Scalar max(const Scalar &a, const Scalar &b) { return apply(Binary::Max, a, b); }
  // Ignores a NaN, which is cheaper.
  friend Scalar maxNumber(const Scalar &a, const Scalar &b) { return apply(Binary::MaxNum, a, b); }
  friend Scalar pow(const Scalar &a, const Scalar &b) { return apply(Binary::Pow, a, b); }
  Scalar operator-() const;
  Scalar operator!() const { return *this ^ 1; }

private:
  enum class Binary : uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Left,
    Right,
    Eq,
    Ne,
    Lt,
    Le,
    Min,
    Max,
    MaxNum,
    Pow
  };
  static Scalar apply(Binary operation, const Scalar &left, const Scalar &right);

  Builder *owner = nullptr;
  mlir::Value ssa;
  Element element = Element::Index;
  std::variant<Dim, double> literal;
};

using Scalars = List<Scalar>;

// At most one of `a` and `b` may be a literal, or else the result is an index.
Scalar select(const Scalar &condition, const Scalar &a, const Scalar &b);
// Keeps a NaN. If the bounds cross, the upper one holds.
Scalar clamp(const Scalar &x, const Scalar &low, const Scalar &high);
// Whether 0 <= x < size.
Scalar isWithin(const Scalar &x, const Scalar &size);
// The remainder that has the divisor's sign.
Scalar floorMod(const Scalar &a, const Scalar &b);
Scalar bitcast(const Scalar &x, Element type);
Scalar abs(const Scalar &x);
Scalar isNan(const Scalar &x);
// x to a power that is known now, by multiplication where that serves.
Scalar power(const Scalar &x, double exponent);

// Applies the operation of the math dialect that has this name, such as "exp".
Scalar mathFunction(llvm::StringRef name, const Scalar &x);
inline Scalar exp(const Scalar &x) { return mathFunction("exp", x); }
inline Scalar log(const Scalar &x) { return mathFunction("log", x); }
inline Scalar sqrt(const Scalar &x) { return mathFunction("sqrt", x); }
inline Scalar tanh(const Scalar &x) { return mathFunction("tanh", x); }
inline Scalar sin(const Scalar &x) { return mathFunction("sin", x); }
inline Scalar cos(const Scalar &x) { return mathFunction("cos", x); }
inline Scalar floor(const Scalar &x) { return mathFunction("floor", x); }
inline Scalar ceil(const Scalar &x) { return mathFunction("ceil", x); }
inline Scalar roundEven(const Scalar &x) { return mathFunction("roundeven", x); }

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_SCALAR_H
