// Rewrites of floating-point arithmetic that keep results within rounding, and NaN and infinities
// where they were.
#include "compiler/simplify/elements.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/steps.h"
#include "compiler/support/invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

std::optional<double> getConstant(Value value) {
  FloatAttr real;
  if (matchPattern(value, m_Constant(&real)))
    return real.getValueAsDouble();
  IntegerAttr integer;
  if (matchPattern(value, m_Constant(&integer)) && integer.getValue().getSignificantBits() < 32)
    return integer.getValue().getSExtValue();
  return std::nullopt;
}

Value createFloat(OpBuilder &builder, Location loc, Type type, double value) {
  return arith::ConstantOp::create(builder, loc, builder.getFloatAttr(type, value));
}

// The tensor exp(x - max(x)), if `tensor` sums its rows, and so is NaN, 0 or between 1 and their
// length. Otherwise null.
Value getSoftmaxPowers(Value tensor) {
  std::optional<Reduction> sum = matchReduction(tensor);
  if (!sum || !isa<arith::AddFOp>(sum->combiner) || !sum->start.isZero())
    return nullptr;
  std::optional<Input> summed = getReducedInput(sum->op, sum->term);
  GenericOp op = summed ? getProducer(summed->tensor) : nullptr;
  auto exp = isElementwise(op) ? getYielded(op).getDefiningOp<math::ExpOp>() : nullptr;
  auto shift = exp ? exp.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
  if (!shift)
    return nullptr;
  std::optional<Input> x = getInputOf(op, shift.getLhs()), top = getInputOf(op, shift.getRhs());
  std::optional<Reduction> max = top ? matchReduction(top->tensor) : std::nullopt;
  if (!x || !max || !isa<arith::MaximumFOp, arith::MaxNumFOp>(max->combiner) ||
      !(max->start.isNaN() || max->start.isNegInfinity() ||
        (max->start.isNegative() && max->start.isLargest())))
    return nullptr;
  std::optional<Input> compared = getReducedInput(max->op, max->term);
  bool isShiftedByRows =
      compared && compared->tensor == x->tensor && compared->map.compose(x->map) == top->map &&
      getUnusedDimsBitVector(summed->map.compose(op.getIndexingMapsArray().back())) ==
          getUnusedDimsBitVector(top->map);
  return isShiftedByRows ? summed->tensor : nullptr;
}

// Whether `division` is the last operation of a softmax. The largest power is 1, whose product with
// the reciprocal is the same number. The others carry the error of `exp`, which is larger.
bool normalizesSoftmax(GenericOp op, arith::DivFOp division) {
  std::optional<Input> powers = getInputOf(op, division.getLhs());
  std::optional<Input> sums = getInputOf(op, division.getRhs());
  return powers && sums && sums->map.getNumResults() < op.getNumLoops() &&
         getSoftmaxPowers(sums->tensor) == powers->tensor;
}

// `x * (1 / y)` may be off by an ulp where `x / y` is exact, and any later operation could magnify
// that: a floor, a comparison, a root, or the caller. So it is used only where it is the same
// number, or where the ulp is lost in the error of an approximation.
bool mayUseReciprocal(GenericOp op, arith::DivFOp division) {
  APFloat divisor(0.0);
  if (!matchPattern(division.getRhs(), m_ConstantFloat(&divisor)))
    return normalizesSoftmax(op, division);
  if (divisor.getExactInverse(nullptr))
    return true;
  APFloat reciprocal = APFloat::getOne(divisor.getSemantics()) / divisor;
  return divisor.isNormal() && reciprocal.isNormal() &&
         llvm::all_of(division->getUsers(), llvm::IsaPred<math::ErfOp, math::TanhOp>);
}

Value reducePower(OpBuilder &builder, Operation *power) {
  Location loc = power->getLoc();
  Value base = power->getOperand(0);
  std::optional<double> exponent = getConstant(power->getOperand(1));
  if (exponent == 1)
    return base;
  if (exponent != 2 && exponent != 3)
    return nullptr;
  Value square = arith::MulFOp::create(builder, loc, base, base);
  return exponent == 2 ? square : arith::MulFOp::create(builder, loc, square, base);
}

// Compares in the narrow type where the constant loses nothing by it.
Value narrowComparison(OpBuilder &builder, arith::CmpFOp compare) {
  auto wide = compare.getLhs().getDefiningOp<arith::ExtFOp>();
  APFloat constant(0.0);
  if (!wide || !matchPattern(compare.getRhs(), m_ConstantFloat(&constant)))
    return nullptr;
  auto type = dyn_cast<FloatType>(wide.getIn().getType());
  bool losesInfo = true;
  if (!type ||
      constant.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &losesInfo) !=
          APFloat::opOK ||
      losesInfo)
    return nullptr;
  Value narrow =
      arith::ConstantOp::create(builder, compare.getLoc(), FloatAttr::get(type, constant));
  return arith::CmpFOp::create(builder, compare.getLoc(), compare.getPredicate(), wide.getIn(),
                               narrow);
}

template <typename Rewrite>
void rewriteScalars(func::FuncOp function, Rewrite rewrite) {
  for (GenericOp op : collectGenerics(function)) {
    for (Operation &inner : llvm::make_early_inc_range(*op.getBody())) {
      OpBuilder builder(&inner);
      if (Value replacement = rewrite(builder, op, &inner)) {
        inner.getResult(0).replaceAllUsesWith(replacement);
        inner.erase();
      }
    }
  }
}

// The factor by which `op` scales its only input, if it does nothing else.
Value getScale(GenericOp op) {
  if (!isElementwise(op) || op.getNumDpsInputs() != 1 || op.getBody()->getOperations().size() != 2)
    return nullptr;
  auto product = getYielded(op).getDefiningOp<arith::MulFOp>();
  Value element = op.getBody()->getArgument(0);
  if (!product || !product.getType().isF32() || !llvm::is_contained(product.getOperands(), element))
    return nullptr;
  Value scale = product->getOperand(product.getLhs() == element);
  // The unscaled sum must overflow no sooner than matters, and 0 * infinity must stay NaN.
  std::optional<double> constant = getConstant(scale);
  return constant && std::abs(*constant) >= 0x1p-10 && std::abs(*constant) <= 0x1p10 ? scale
                                                                                     : nullptr;
}

} // namespace

void simplifyScalars(func::FuncOp function) {
  // Upstream folds a truncation only if it is exact.
  function.walk([](arith::TruncFOp truncation) {
    std::optional<double> value = getConstant(truncation.getIn());
    if (!value || truncation.getRoundingmode() || !truncation.getIn().getType().isF64())
      return;
    OpBuilder builder(truncation);
    truncation.replaceAllUsesWith(
        createFloat(builder, truncation.getLoc(), truncation.getType(), *value));
  });
  rewriteScalars(function, [](OpBuilder &builder, GenericOp, Operation *inner) -> Value {
    if (isa<math::PowFOp, math::FPowIOp>(inner))
      return reducePower(builder, inner);
    auto compare = dyn_cast<arith::CmpFOp>(inner);
    return compare ? narrowComparison(builder, compare) : nullptr;
  });
  eraseDeadOps(function);
}

void reduceDivisions(func::FuncOp function) {
  rewriteScalars(function, [](OpBuilder &builder, GenericOp op, Operation *inner) -> Value {
    auto division = dyn_cast<arith::DivFOp>(inner);
    if (!division || !division.getType().isF32() || !mayUseReciprocal(op, division))
      return nullptr;
    Location loc = division.getLoc();
    Value one = createFloat(builder, loc, division.getType(), 1);
    Value reciprocal = builder.createOrFold<arith::DivFOp>(loc, one, division.getRhs());
    return arith::MulFOp::create(builder, loc, division.getLhs(), reciprocal);
  });
}

void sinkScales(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function)) {
    std::optional<Reduction> sum = matchReduction(op.getResult(0));
    if (!isContraction(op) || !sum || !sum->start.isZero() ||
        op.getBody()->getOperations().size() != 3)
      continue;
    double factor = 1;
    for (OpOperand *input : op.getDpsInputOperands()) {
      GenericOp producer = getProducer(input->get());
      Value scale = producer && producer->hasOneUse() ? getScale(producer) : nullptr;
      if (!scale)
        continue;
      factor *= expect(getConstant(scale), "a scale is a constant");
      producer.getBody()->getTerminator()->setOperand(0, producer.getBody()->getArgument(0));
      pruneInputs(producer);
    }
    if (factor == 1)
      continue;
    Type type = getElementTypeOrSelf(op.getResult(0));
    OpBuilder builder(op);
    Value scale = createFloat(builder, op.getLoc(), type, factor);
    appendElementwise(op, sizes, type, {}, [&](OpBuilder &body, ValueRange x) {
      return arith::MulFOp::create(body, op.getLoc(), x[0], scale);
    });
  }
}

} // namespace mlc
