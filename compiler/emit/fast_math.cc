#include "compiler/emit/fast_math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
using Predicate = arith::CmpFPredicate;

namespace mlc {

Type like(Value value, Type element) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

static Value bitcast(KernelBuilder &b, Value value, Type element) {
  return arith::BitcastOp::create(b, like(value, element), value);
}

static Value selectIf(KernelBuilder &b, Predicate predicate, Value x, Value y, Value then,
                      Value otherwise) {
  return arith::SelectOp::create(b, arith::CmpFOp::create(b, predicate, x, y), then, otherwise);
}

Value polynomial(KernelBuilder &b, Value x, ArrayRef<double> coefficients) {
  Value sum = b.number(x.getType(), coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(b, sum, x, b.number(x.getType(), coefficient));
  return sum;
}

Value multiplyAdd(KernelBuilder &b, Value x, Value y, Value z) {
  if (b.machine.hasFma)
    return math::FmaOp::create(b, x, y, z);
  return arith::AddFOp::create(b, arith::MulFOp::create(b, x, y), z);
}

// `x > y ? x : y` is one instruction, which passes on a NaN in y alone.
static Value extremum(KernelBuilder &b, Predicate beats, Value x, Value y) {
  auto isNumber = [](Value value) {
    APFloat constant(0.0);
    return matchPattern(value, m_ConstantFloat(&constant)) && !constant.isNaN();
  };
  if (isNumber(y))
    std::swap(x, y);
  Value result = selectIf(b, beats, x, y, x, y);
  return isNumber(x) ? result : selectIf(b, Predicate::UNO, x, x, x, result);
}

Value fastMaximum(KernelBuilder &b, Value x, Value y) { return extremum(b, Predicate::OGT, x, y); }
Value fastMinimum(KernelBuilder &b, Value x, Value y) { return extremum(b, Predicate::OLT, x, y); }

// The coefficients below are minimax fits of the relative error.

Value fastExp(KernelBuilder &b, Value x) {
  auto number = [&](double value) { return b.number(x.getType(), value); };
  x = fastMinimum(b, fastMaximum(b, x, number(-87.5)), number(89));
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here as
  // the biased exponent of 2^(n - 1). That is finite for the largest n, and 0 for the least.
  Value rounder = number(0x1.8p23 + 126);
  Value shifted = multiplyAdd(b, x, number(std::numbers::log2e), rounder);
  Value n = arith::SubFOp::create(b, shifted, rounder);
  constexpr double ln2High = 0x1.63p-1;
  Value r = multiplyAdd(b, n, number(-ln2High), x);
  r = multiplyAdd(b, n, number(ln2High - std::numbers::ln2), r);
  Value twice = polynomial(
      b, r, {2, 1.999999413, 9.999829657e-1, 3.333527523e-1, 8.379619869e-2, 1.658056762e-2});
  Value bits = bitcast(b, shifted, b.getI32Type());
  Value half = arith::ShLIOp::create(b, bits, b.number(bits.getType(), 23));
  return arith::MulFOp::create(b, twice, bitcast(b, half, b.getF32Type()));
}

// x P(x^2) / Q(x^2), for an odd function that rounds to 1 from `limit` on.
static Value saturating(KernelBuilder &b, Value x, double limit, ArrayRef<double> numerator,
                        ArrayRef<double> denominator) {
  auto clampTo = [&](Value value, double bound) {
    value = fastMaximum(b, value, b.number(x.getType(), -bound));
    return fastMinimum(b, value, b.number(x.getType(), bound));
  };
  x = clampTo(x, limit);
  Value square = arith::MulFOp::create(b, x, x);
  Value top = arith::MulFOp::create(b, x, polynomial(b, square, numerator));
  return clampTo(arith::DivFOp::create(b, top, polynomial(b, square, denominator)), 1);
}

// Each fit passes 1 by a clear margin at its limit, so the result saturates with or without FMA.

Value fastTanh(KernelBuilder &b, Value x) {
  return saturating(b, x, 11, {1, 1.338102441e-1, 3.495586674e-3, 2.060905905e-5, 1.335463048e-8},
                    {1, 4.671434000e-1, 2.587697663e-2, 3.285632469e-4, 7.776545350e-7});
}

Value fastErf(KernelBuilder &b, Value x) {
  return saturating(
      b, x, 4.3,
      {1.128379146, 1.904065251e-1, 5.274873724e-2, 3.765621685e-3, 2.848831937e-4, 2.050091107e-6},
      {1, 5.020761302e-1, 1.141091418e-1, 1.496922516e-2, 1.162537376e-3, 3.809178038e-5});
}

Value widenBf16(KernelBuilder &b, Value x) {
  Type words = like(x, b.getI32Type());
  Value bits = arith::ExtUIOp::create(b, words, bitcast(b, x, b.getI16Type()));
  return bitcast(b, arith::ShLIOp::create(b, bits, b.number(words, 16)), b.getF32Type());
}

Value widenToF32(KernelBuilder &b, Value x) {
  Type wide = like(x, b.getF32Type());
  if (x.getType() == like(x, b.getBF16Type()))
    return widenBf16(b, x);
  return x.getType() == wide ? x : arith::ExtFOp::create(b, wide, x);
}

Value narrowToBf16(KernelBuilder &b, Value x) {
  Type words = like(x, b.getI32Type());
  auto upperHalf = [&](Value value) {
    return arith::ShRUIOp::create(b, value, b.number(words, 16));
  };
  Value bits = bitcast(b, x, b.getI32Type());
  Value isOdd = arith::AndIOp::create(b, upperHalf(bits), b.number(words, 1));
  Value bias = arith::AddIOp::create(b, isOdd, b.number(words, 0x7fff));
  Value rounded = upperHalf(arith::AddIOp::create(b, bits, bias));
  rounded = selectIf(b, Predicate::UNO, x, x, b.number(words, 0x7fc0), rounded);
  return bitcast(b, arith::TruncIOp::create(b, like(x, b.getI16Type()), rounded), b.getBF16Type());
}

} // namespace mlc
