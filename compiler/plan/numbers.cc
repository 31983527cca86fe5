#include "compiler/plan/numbers.h"

#include "compiler/constants/constants.h"
#include "compiler/weights/packer.h"
#include "compiler/weights/scan.h"

using namespace mlir;

namespace mlc {

namespace {

using Number = DotInstruction::Number;

// Below these, converting the activation costs more than the narrow product saves.
constexpr int64_t minDepth = 32, minColumns = 16;
// A product into fewer channels is a bottleneck, where each rounding is a large share of all that
// passes. Narrowing MobileNetV2's three takes its cosine from 0.9997 to 0.9983.
constexpr int64_t minBf16Columns = 32;
// From these rows on, arithmetic bounds a product, which would only pay for widening bf16 weights.
constexpr int64_t manyRows = 96;
// Beyond this, a sum of bytes could overflow.
constexpr int64_t maxIntegerDepth = 1 << 16;
// Input channels come in multiples of this, or else the layer stays in f32 on every CPU.
constexpr int64_t channelMultiple = 4;

std::optional<Number> numberOf(const Factor &factor) {
  Type element = factor.element();
  if (factor.cast == Factor::Cast::ExtendUnsigned && element.isInteger(8))
    return Number::U8;
  if (factor.cast != Factor::Cast::Extend)
    return std::nullopt;
  if (element.isInteger(8))
    return Number::I8;
  if (element.isInteger(16))
    return Number::I16;
  return element.isBF16() ? std::optional(Number::BF16) : std::nullopt;
}

bool fillsTerms(const DotInstruction &dot, const MatrixProduct &layer) {
  return layer.count(layer.depth().back()) % dot.terms == 0;
}

// A square instruction multiplies a row that has no partner, and zeros, by other columns' weights.
bool isSafeBesideZeros(const DotInstruction &dot, const MatrixProduct &layer) {
  return !dot.isSquare || dot.isInteger() ||
         staysFiniteInBf16(getStoredBytes(layer.right.tensor()),
                           getElementBytes(layer.right.element()));
}

// All that `computes` asks, but for the activation's type.
bool takesWeight(const DotInstruction &dot, const MatrixProduct &layer) {
  if (!layer.isMultiplyAdd || numberOf(layer.right) != dot.right ||
      !(dot.isInteger() ? layer.sumType().isInteger(32) : layer.sumType().isF32()) ||
      !fillsTerms(dot, layer) || !isSafeBesideZeros(dot, layer))
    return false;
  if (!dot.saturatesPairs)
    return true;
  Weight weight = viewWeight(layer.right, {}, layer.depth().back(), {});
  return hasSmallPairs(weight.bytes, weight.depth.front().stride);
}

// For a product that the model itself has in narrow numbers.
NumberChoice chooseAsWritten(const MatrixProduct &layer, const Machine &machine) {
  if (const DotInstruction *dot =
          findDot(machine, [&](const DotInstruction &row) { return computes(row, layer); }))
    return {Numbers::AsWritten, dot};
  std::optional<Number> left = numberOf(layer.left);
  const DotInstruction *other = findDot(machine, [&](const DotInstruction &row) {
    bool isReachable = row.left == Number::I16 ? left == Number::U8 || left == Number::I8
                                               : row.left == Number::I8 && left == Number::U8;
    return isReachable && takesWeight(row, layer);
  });
  if (!other)
    return {};
  return {other->left == Number::I16 ? Numbers::Widened : Numbers::Signed, other};
}

NumberChoice chooseBf16(const MatrixProduct &layer, const Rows &rows, const Machine &machine) {
  if (layer.count(layer.columns()) < minBf16Columns)
    return {};
  if (const DotInstruction *dot = findDot(machine, [&](const DotInstruction &row) {
        return !row.isInteger() && fillsTerms(row, layer) && isSafeBesideZeros(row, layer);
      }))
    return {Numbers::Bf16, dot};
  // The gain is then in reading half as many bytes of weights.
  bool hasManyRows = rows.spread == RowSpread::Exact && rows.least >= manyRows;
  return {hasManyRows ? Numbers::AsWritten : Numbers::Bf16Weights};
}

NumberChoice chooseInt8(const MatrixProduct &layer, const Machine &machine) {
  if (layer.count(layer.depth()) > maxIntegerDepth)
    return {};
  const DotInstruction *dot = findDot(machine, [&](const DotInstruction &row) {
    return fillsTerms(row, layer) && row.isInteger();
  });
  if (!dot || hasManyScores(layer))
    return {Numbers::Int8Weights};
  return {Numbers::Int8, dot};
}

} // namespace

// A dot instruction's terms should be neighbours in the activation, as a stem's three channels are
// not.
bool isWorthNarrowing(const MatrixProduct &layer) {
  Loops depth = layer.depth();
  return layer.startsAtZero() && layer.count(depth) >= minDepth &&
         layer.count(layer.columns()) >= minColumns &&
         layer.left.map().getResults().back() ==
             getAffineDimExpr(depth.back(), layer.op.getContext()) &&
         layer.count(depth.back()) % channelMultiple == 0;
}

bool hasManyScores(const MatrixProduct &layer) {
  constexpr int64_t manyScores = 1 << 14;
  return layer.count(layer.columns()) >= manyScores;
}

bool computes(const DotInstruction &dot, const MatrixProduct &layer) {
  return numberOf(layer.left) == dot.left && takesWeight(dot, layer);
}

NumberChoice chooseNumbers(const MatrixProduct &layer, const Rows &rows, const Machine &machine,
                           Precision precision) {
  if (!layer.isPlain() || !layer.sumType().isF32())
    return chooseAsWritten(layer, machine);
  if (precision == Precision::F32 || !isWorthNarrowing(layer))
    return {};
  return precision == Precision::BF16 ? chooseBf16(layer, rows, machine)
                                      : chooseInt8(layer, machine);
}

} // namespace mlc
