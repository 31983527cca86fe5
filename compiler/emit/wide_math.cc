// The polynomials are Taylor's, long enough for a relative error near 1e-10.
#include "compiler/emit/wide_math.h"

#include "compiler/emit/fast_math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;
using Predicate = arith::CmpFPredicate;

namespace mlc {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int fractionBits = 52, exponentBias = 1023;
// Adding it rounds an f64 to an integer, and leaves that in the low bits.
constexpr double rounder = 0x1.8p52;

// Arithmetic on f64 in the lanes of `x`.
class WideMath {
public:
  WideMath(KernelBuilder &b, Value x)
      : b(b), narrow(x.getType()), wide(like(x, b.getF64Type())), words(like(x, b.getI64Type())) {}

  Value widen(Value x) { return arith::ExtFOp::create(b, wide, x); }
  Value round(Value x) { return arith::TruncFOp::create(b, narrow, x); }
  Value add(Value x, double y) { return arith::AddFOp::create(b, x, number(y)); }
  Value times(Value x, double y) { return y == 1 ? x : arith::MulFOp::create(b, x, number(y)); }
  Value times(Value x, Value y) { return arith::MulFOp::create(b, x, y); }

  // On either width.
  Value is(Value x, Predicate predicate, double y) {
    return arith::CmpFOp::create(b, predicate, x, b.number(x.getType(), y));
  }
  Value choose(Value condition, Value x, Value y) {
    return arith::SelectOp::create(b, condition, x, y);
  }
  Value choose(Value condition, double x, Value y) {
    return choose(condition, b.number(y.getType(), x), y);
  }

  // x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
  Value log(Value x) {
    auto offset = std::bit_cast<int64_t>(1.0) - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
    Value moved = arith::AddIOp::create(b, bitsOf(x), word(offset));
    Value biased = arith::ShRUIOp::create(b, moved, word(fractionBits));
    Value e = add(fromBits(arith::OrIOp::create(b, biased, bitsOf(number(rounder)))),
                  -rounder - exponentBias);
    Value fraction = arith::AndIOp::create(b, moved, word((int64_t{1} << fractionBits) - 1));
    Value m = fromBits(arith::AddIOp::create(b, fraction, bitsOf(number(std::numbers::sqrt2 / 2))));
    Value s = arith::DivFOp::create(b, add(m, -1), add(m, 1));
    Value series =
        polynomial(b, times(s, s), {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15});
    Value result = multiplyAdd(b, s, series, times(e, std::numbers::ln2));
    result =
        choose(is(x, Predicate::OEQ, 0), -infinity, choose(is(x, Predicate::OLT, 0), NAN, result));
    return choose(is(x, Predicate::OLT, infinity), result, x);
  }

  // exp(x) = power (1 + rest). It is exact only as far as f32 reaches.
  std::pair<Value, Value> exp(Value x) {
    x = fastMinimum(b, fastMaximum(b, x, number(-110)), number(90));
    Value shifted = add(times(x, std::numbers::log2e), rounder + exponentBias);
    Value r = multiplyAdd(b, add(shifted, -rounder - exponentBias), number(-std::numbers::ln2), x);
    return {fromBits(arith::ShLIOp::create(b, bitsOf(shifted), word(fractionBits))),
            times(r, polynomial(b, r, reciprocalFactorials(1, 9, 1, 1)))};
  }

  // sin(x + turn * pi), for an x of at most 24 bits before its point.
  Value sine(Value x, double turn) {
    constexpr double piHigh = 0x1.921fb54p1, piLow = 0x1.10b4611a62633p-29;
    Value shifted = add(add(times(x, std::numbers::inv_pi), turn), rounder);
    Value n = add(add(shifted, -rounder), -turn);
    Value r = multiplyAdd(b, n, number(-piLow), multiplyAdd(b, n, number(-piHigh), x));
    Value size = times(r, polynomial(b, times(r, r), reciprocalFactorials(1, 15, 2, -1)));
    return fromBits(arith::XOrIOp::create(b, bitsOf(size),
                                          arith::ShLIOp::create(b, bitsOf(shifted), word(63))));
  }

private:
  // 1 / n! for n from `first` to `last`, each with `sign` times the sign of the one before.
  static SmallVector<double> reciprocalFactorials(int first, int last, int step, double sign) {
    SmallVector<double> terms;
    for (int n = first; n <= last; n += step)
      terms.push_back(std::pow(sign, terms.size()) / std::tgamma(n + 1));
    return terms;
  }

  Value number(double value) { return b.number(wide, value); }
  Value word(int64_t value) { return createScalarOrSplatConstant(b, b.getLoc(), words, value); }
  Value bitsOf(Value x) { return b.createOrFold<arith::BitcastOp>(words, x); }
  Value fromBits(Value x) { return arith::BitcastOp::create(b, wide, x); }

  KernelBuilder &b;
  Type narrow, wide, words;
};

// A huge angle needs hundreds of pi's bits, so it is left to C's `Function`.
template <typename Function>
Value trigonometric(KernelBuilder &b, Value x, double turn) {
  WideMath w(b, x);
  Value result = w.round(w.sine(w.widen(x), turn));
  if (turn == 0)
    result = w.choose(w.is(x, Predicate::OEQ, 0), x, result);
  Value isHuge = w.is(math::AbsFOp::create(b, x), Predicate::OGT, 0x1p24);
  auto vector = dyn_cast<VectorType>(x.getType());
  auto callLibrary = [&]() -> KernelBuilder::Values {
    auto call = [&](Value angle) {
      WideMath scalar(b, angle);
      return scalar.round(Function::create(b, scalar.widen(angle)));
    };
    if (!vector)
      return {call(x)};
    Value called = b.loop({0, vector.getNumElements()}, x, [&](const Index &i, ValueRange lanes) {
      OpFoldResult lane = b.indexValue(i);
      Value one = call(vector::ExtractOp::create(b, x, lane));
      return KernelBuilder::Values{vector::InsertOp::create(b, one, lanes[0], lane)};
    })[0];
    return {w.choose(isHuge, called, result)};
  };
  return b.choose(vector ? b.any(isHuge) : isHuge, x.getType(), callLibrary,
                  [&] { return KernelBuilder::Values{result}; })[0];
}

} // namespace

Value fastLog(KernelBuilder &b, Value x, double factor) {
  WideMath w(b, x);
  return w.round(w.times(w.log(w.widen(x)), factor));
}

Value fastLog1p(KernelBuilder &b, Value x) {
  WideMath w(b, x);
  // From here up, 1 + x is exact in f64.
  Value isTiny = w.is(math::AbsFOp::create(b, x), Predicate::OLT, 0x1p-29);
  return w.choose(isTiny, x, w.round(w.log(w.add(w.widen(x), 1))));
}

Value fastExpm1(KernelBuilder &b, Value x) {
  WideMath w(b, x);
  auto [power, rest] = w.exp(w.widen(x));
  Value result = w.round(multiplyAdd(b, power, rest, w.add(power, -1)));
  return w.choose(w.is(x, Predicate::UEQ, 0), x, result);
}

Value fastPow(KernelBuilder &b, Value x, Value y) {
  WideMath w(b, x);
  Value size = math::AbsFOp::create(b, x);
  auto [power, rest] = w.exp(w.times(w.log(w.widen(size)), w.widen(y)));
  Value result = w.round(multiplyAdd(b, power, rest, power));
  // Here the exponent of e would be 0 times infinity, or NaN.
  Value isOne = b.either(w.is(y, Predicate::OEQ, 0), w.is(x, Predicate::OEQ, 1));
  isOne = b.either(isOne, b.both(w.is(size, Predicate::OEQ, 1), w.is(y, Predicate::ORD, 0)));
  result = w.choose(isOne, 1, result);

  auto isWhole = [&](Value number) -> Value {
    return arith::CmpFOp::create(b, Predicate::OEQ, math::FloorOp::create(b, number), number);
  };
  Value half = arith::MulFOp::create(b, y, b.number(y.getType(), 0.5));
  result = w.choose(b.both(isWhole(y), b.negate(isWhole(half))),
                    math::CopySignOp::create(b, result, x), result);
  Value isNegative = b.both(w.is(x, Predicate::OLT, 0), w.is(x, Predicate::OGT, -infinity));
  return w.choose(b.both(isNegative, b.negate(isWhole(y))), NAN, result);
}

Value fastSin(KernelBuilder &b, Value x) { return trigonometric<math::SinOp>(b, x, 0); }

Value fastCos(KernelBuilder &b, Value x) { return trigonometric<math::CosOp>(b, x, 0.5); }

} // namespace mlc
