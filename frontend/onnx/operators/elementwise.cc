// Arithmetic, comparisons, logic and casts.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// Before opset 7, the second operand could be placed at an axis in place of the end.
Tensors operands(const Node &n) {
  Tensors inputs = n.tensors();
  if (n.flag("broadcast") && n.has("axis")) {
    int64_t trailing = n[0].rank() - n.axis(n[0].rank()) - n[1].rank();
    inputs[1] = unsqueeze(n.b, n[1], iota(n[1].rank(), n[1].rank() + trailing));
  }
  return inputs;
}

Results compute(const Node &n, Body body) { return elementwise(n.b, n[0].type, operands(n), body); }

template <typename Operation>
Results binary(const Node &n) {
  return compute(n, [](const Point &p) { return Operation()(p[0], p[1]); });
}

template <typename Operation>
Results comparison(const Node &n) {
  return elementwise(n.b, Element::Bool, operands(n),
                     [](const Point &p) { return Operation()(p[0], p[1]); });
}

// The operators that the math dialect has under the same name.
Results mathOperator(const Node &n) {
  return compute(n, [&](const Point &p) { return mathFunction(n.type().lower(), p[0]); });
}

Scalar fold(const Scalars &values, Scalar (*combine)(const Scalar &, const Scalar &)) {
  Scalar result = values[0];
  for (const Scalar &value : values.from(1))
    result = combine(result, value);
  return result;
}

Scalar sum(const Point &p) {
  return fold(p.inputs, [](const Scalar &a, const Scalar &b) { return a + b; });
}

// A CPU may trap on a divisor of 0, and on -1 with the lowest dividend, so neither may reach it.
Scalar safeDivisor(const Scalar &divisor) {
  Builder &b = divisor.builder();
  b.checkAtRunTime(divisor != 0, "integer division by zero");
  Scalar traps = isUnsigned(divisor.type()) ? divisor == 0 : (divisor == 0) | (divisor == -1);
  return select(traps, 1, divisor);
}

// Between sizes, the quotient stays symbolic, so that a reshape can follow it.
std::optional<Tensor> divideSizes(const Node &n, bool wantsRemainder) {
  Builder &b = n.b;
  auto isSizes = [&](const Tensor &tensor) {
    return tensor.type == Element::I64 && tensor.elements &&
           llvm::all_of(*tensor.elements,
                        [&](const Scalar &x) { return b.dimOf(x).range().low >= 0; });
  };
  if (!isSizes(n[0]) || !isSizes(n[1]) ||
      !isSmall(broadcastShapes(b, {n[0].shape, operands(n)[1].shape})))
    return std::nullopt;
  return elementwise(b, Element::I64, operands(n), [&](const Point &p) {
    Dim dividend = b.dimOf(p[0]);
    Dim divisor = b.dimOf(p[1]);
    b.check(less(0, divisor), "integer division by zero");
    Dim quotient = floorDiv(dividend, divisor);
    return Scalar(wantsRemainder ? dividend - quotient * divisor : quotient);
  });
}

Results divide(const Node &n) {
  if (std::optional<Tensor> sizes = divideSizes(n, false))
    return *sizes;
  return compute(n, [](const Point &p) {
    if (isFloat(p[0].type()))
      return p[0] / p[1];
    Scalar quotient = p[0] / safeDivisor(p[1]);
    return isUnsigned(p[0].type()) ? quotient : select(p[1] == -1, -p[0], quotient);
  });
}

Results modulo(const Node &n) {
  if (std::optional<Tensor> sizes = divideSizes(n, true))
    return *sizes;
  return compute(n, [&](const Point &p) {
    Scalar divisor = isFloat(p[1].type()) ? p[1] : safeDivisor(p[1]);
    return n.flag("fmod") ? p[0] % divisor : floorMod(p[0], divisor);
  });
}

// By squaring, which is exact where a double is not.
Scalar integerPower(Scalar base, const Scalar &given) {
  Scalar exponent = given.to(Element::I64);
  Scalar result = base.builder().scalar(base.type(), 1);
  Scalar isWhole = (exponent >= 0) | (abs(base) == 1);
  // Any base but 0, 1 and -1 overflows past 63, so the higher bits only tell 0 from the rest.
  Scalar bits = select(isWithin(exponent, 64), exponent, (exponent & 1) + 62);
  for (int bit = 0; bit < 6; ++bit) {
    result = select((bits & (1 << bit)) != 0, result * base, result);
    base = base * base;
  }
  return select(isWhole, result, 0);
}

Results raise(const Node &n) {
  return compute(n, [](const Point &p) {
    if (!isFloat(p[0].type()))
      return isFloat(p[1].type()) ? pow(p[0].to(Element::F64), p[1].to(Element::F64))
                                  : integerPower(p[0], p[1]);
    std::optional<double> exponent = p[1].constant();
    return exponent ? power(p[0], *exponent) : pow(p[0], p[1].to(p[0].type()));
  });
}

Results shift(const Node &n) {
  bool left = n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return compute(n, [&](const Point &p) {
    unsigned bits = bitsOf(p[0].type());
    Scalar amount = p[1] & (bits - 1);
    return select(p[1] < bits, left ? p[0] << amount : p[0] >> amount, 0);
  });
}

Results clip(const Node &n) {
  Builder &b = n.b;
  auto bound = [&](llvm::StringRef attribute, int64_t input) -> std::optional<Scalar> {
    if (n.has(attribute))
      return Scalar(n.real(attribute));
    return n.has(input) ? std::optional(b.only(n[input])) : std::nullopt;
  };
  std::optional<Scalar> low = bound("min", 1);
  std::optional<Scalar> high = bound("max", 2);
  return elementwise(b, n[0].type, {n[0]}, [&](const Point &p) {
    Scalar raised = low ? select(p[0] < *low, *low, p[0]) : p[0];
    return high ? select(raised > *high, *high, raised) : raised;
  });
}

Results isInfinite(const Node &n) {
  return elementwise(n.b, Element::Bool, {n[0]}, [&](const Point &p) {
    return ((p[0] == highest(n.b, n[0].type)) & n.flag("detect_positive")) |
           ((p[0] == lowest(n.b, n[0].type)) & n.flag("detect_negative"));
  });
}

Results reinterpret(const Node &n) {
  Element type = elementFromOnnx(n.integer("to"));
  if (bytesOf(type) != bytesOf(n[0].type) || (bitsOf(type) == 4) != (bitsOf(n[0].type) == 4))
    refuse(nameOf(n[0].type) + " and " + nameOf(type) + " differ in width");
  return elementwise(n.b, type, {n[0]}, [&](const Point &p) {
    Scalar stored = p[0].to(n[0].type);
    return isFloat(type) || isFloat(n[0].type) ? bitcast(stored, type) : stored;
  });
}

Results where(const Node &n) {
  return elementwise(n.b, n[1].type, n.tensors(),
                     [](const Point &p) { return select(p[0], p[1], p[2]); });
}

Results absolute(const Node &n) {
  return compute(n, [](const Point &p) { return abs(p[0]); });
}

Results negate(const Node &n) {
  return compute(n, [](const Point &p) { return -p[0]; });
}

Results invert(const Node &n) {
  return compute(n, [](const Point &p) { return p[0] ^ -1; });
}

Results reciprocal(const Node &n) {
  return compute(n, [](const Point &p) { return 1 / p[0]; });
}

Results round(const Node &n) {
  return compute(n, [](const Point &p) { return roundEven(p[0]); });
}

Results sign(const Node &n) {
  return compute(n, [](const Point &p) { return select(p[0] > 0, 1, select(p[0] < 0, -1, p[0])); });
}

Results notANumber(const Node &n) {
  return elementwise(n.b, Element::Bool, {n[0]}, [](const Point &p) { return isNan(p[0]); });
}

Results maximum(const Node &n) {
  return compute(n, [](const Point &p) {
    return fold(p.inputs, [](const Scalar &a, const Scalar &b) { return max(a, b); });
  });
}

Results minimum(const Node &n) {
  return compute(n, [](const Point &p) {
    return fold(p.inputs, [](const Scalar &a, const Scalar &b) { return min(a, b); });
  });
}

Results mean(const Node &n) {
  return compute(n, [](const Point &p) { return sum(p) / p.inputs.size(); });
}

Results cast(const Node &n) {
  if (n[0].type == Element::Text) {
    if (n.integer("to") != static_cast<int>(Element::Text))
      refuse("text cannot be cast to a number");
    return n[0];
  }
  return convert(n.b, n[0], n.has(1) ? n[1].type : elementFromOnnx(n.integer("to")));
}

} // namespace

Family elementwiseOperators() {
  return {"Arithmetic and logic",
          {
              {"Abs", absolute},
              {"Acos", mathOperator},
              {"Acosh", mathOperator},
              {"Add", binary<std::plus<>>},
              {"And", binary<std::bit_and<>>},
              {"Asin", mathOperator},
              {"Asinh", mathOperator},
              {"Atan", mathOperator},
              {"Atanh", mathOperator},
              {"BitCast", reinterpret},
              {"BitShift", shift},
              {"BitwiseAnd", binary<std::bit_and<>>},
              {"BitwiseNot", invert},
              {"BitwiseOr", binary<std::bit_or<>>},
              {"BitwiseXor", binary<std::bit_xor<>>},
              {"Cast", cast},
              {"CastLike", cast},
              {"Ceil", mathOperator},
              {"Clip", clip},
              {"Cos", mathOperator},
              {"Cosh", mathOperator},
              {"Div", divide, "Integer division by zero is an error."},
              {"Equal", comparison<std::equal_to<>>},
              {"Erf", mathOperator},
              {"Exp", mathOperator},
              {"Floor", mathOperator},
              {"Greater", comparison<std::greater<>>},
              {"GreaterOrEqual", comparison<std::greater_equal<>>},
              {"IsInf", isInfinite},
              {"IsNaN", notANumber},
              {"Less", comparison<std::less<>>},
              {"LessOrEqual", comparison<std::less_equal<>>},
              {"Log", mathOperator},
              {"Max", maximum},
              {"Mean", mean},
              {"Min", minimum},
              {"Mod", modulo, "Integer division by zero is an error."},
              {"Mul", binary<std::multiplies<>>},
              {"Neg", negate},
              {"Not", invert},
              {"Or", binary<std::bit_or<>>},
              {"Pow", raise},
              {"Reciprocal", reciprocal},
              {"Round", round},
              {"Sign", sign},
              {"Sin", mathOperator},
              {"Sinh", mathOperator},
              {"Sqrt", mathOperator},
              {"Sub", binary<std::minus<>>},
              {"Sum", [](const Node &n) { return compute(n, sum); }},
              {"Tan", mathOperator},
              {"Where", where},
              {"Xor", binary<std::bit_xor<>>},
          }};
}

} // namespace mlc::importer
