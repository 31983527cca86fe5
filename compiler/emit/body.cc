#include "compiler/emit/body.h"

#include "compiler/emit/fast_math.h"
#include "compiler/emit/wide_math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace mlc {

static bool isVector(Value value) { return isa<VectorType>(value.getType()); }

static bool hasWideForm(Operation *op) {
  return isa<math::LogOp, math::Log2Op, math::Log10Op, math::Log1pOp, math::ExpM1Op, math::PowFOp,
             math::SinOp, math::CosOp>(op) &&
         op->getResult(0).getType().isF32();
}

static bool hasFastForm(Operation *op) {
  return hasWideForm(op) ||
         (isa<math::ExpOp, math::TanhOp, math::ErfOp>(op) && op->getResult(0).getType().isF32());
}

static Value emitFastForm(KernelBuilder &b, Operation *op, ValueRange x) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp) { return fastExp(b, x[0]); })
      .Case([&](math::TanhOp) { return fastTanh(b, x[0]); })
      .Case([&](math::ErfOp) { return fastErf(b, x[0]); })
      .Case([&](math::LogOp) { return fastLog(b, x[0]); })
      .Case([&](math::Log2Op) { return fastLog(b, x[0], std::numbers::log2e); })
      .Case([&](math::Log10Op) { return fastLog(b, x[0], std::numbers::log10e); })
      .Case([&](math::Log1pOp) { return fastLog1p(b, x[0]); })
      .Case([&](math::ExpM1Op) { return fastExpm1(b, x[0]); })
      .Case([&](math::PowFOp) { return fastPow(b, x[0], x[1]); })
      .Case([&](math::SinOp) { return fastSin(b, x[0]); })
      .Case([&](math::CosOp) { return fastCos(b, x[0]); });
}

// Such an operation becomes a call for each lane.
static bool isLibraryCall(Operation *op) {
  return isa<math::MathDialect>(op->getDialect()) && !hasFastForm(op) &&
         !isa<math::AbsFOp, math::AbsIOp, math::SqrtOp, math::RsqrtOp, math::FloorOp, math::CeilOp,
              math::RoundEvenOp, math::TruncOp, math::CopySignOp, math::FmaOp, math::IsNaNOp,
              math::IsInfOp, math::IsFiniteOp>(op);
}

bool isKernelElement(Type type) {
  if (isa<Float16Type, BFloat16Type, Float32Type, Float64Type, IndexType>(type))
    return true;
  return type.isSignlessInteger() &&
         llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth());
}

bool canVectorize(Block &body) {
  return llvm::all_of(body.without_terminator(), [](Operation &op) {
    if (!llvm::all_of(op.getResultTypes(), isKernelElement))
      return false;
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return !extract.getTensor().getType().getEncoding();
    if (isa<arith::ConstantOp, linalg::IndexOp, cf::AssertOp>(op))
      return true;
    return isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) &&
           op.hasTrait<OpTrait::Vectorizable>() && op.getNumResults() == 1 &&
           llvm::all_of(op.getOperandTypes(), isKernelElement);
  });
}

int64_t estimateCost(Block &body) {
  int64_t cost = 0;
  for (Operation &op : body.without_terminator())
    if (!isa<arith::BitcastOp>(op))
      cost += isLibraryCall(&op)       ? 200
              : hasWideForm(&op)       ? 60
              : hasFastForm(&op)       ? 18
              : isa<arith::DivFOp>(op) ? 4
                                       : 1;
  return cost;
}

Value emitElementwise(KernelBuilder &b, Operation *op, ValueRange operands) {
  Value x = operands.front();
  Type element = op->getResult(0).getType();
  if (hasFastForm(op))
    return emitFastForm(b, op, operands);
  if (isa<arith::MaximumFOp>(op))
    return fastMaximum(b, x, operands[1]);
  if (isa<arith::MinimumFOp>(op))
    return fastMinimum(b, x, operands[1]);
  if (isa<arith::ExtFOp>(op) && getElementTypeOrSelf(x).isBF16() && element.isF32())
    return widenBf16(b, x);
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && !narrow.getRoundingmode() && getElementTypeOrSelf(x).isF32() && element.isBF16())
    return narrowToBf16(b, x);

  auto rebuild = [&](ValueRange inputs, Type type) {
    Operation *copy = b.insert(op->clone());
    copy->setOperands(inputs);
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  };
  if (!isVector(x))
    return rebuild(operands, element);
  VectorType type = cast<VectorType>(x.getType()).clone(element);
  if (!isLibraryCall(op))
    return rebuild(operands, type);
  Value result = b.number(type, 0);
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane) {
    auto scalars = llvm::map_to_vector(operands, [&](Value operand) -> Value {
      return vector::ExtractOp::create(b, operand, lane);
    });
    result = vector::InsertOp::create(b, rebuild(scalars, element), result, lane);
  }
  return result;
}

namespace {

// A value over the lanes. An index that grows by `increment` a lane is kept as its first lane, so
// that tensor.extract can see consecutive addresses.
struct Varying {
  Value value;
  int64_t increment = 0;
  bool isUniform() const { return !increment && !isVector(value); }
};

class BodyEmitter {
public:
  BodyEmitter(KernelBuilder &b, const Lanes &lanes, const Captures &captures)
      : b(b), lanes(lanes), captures(captures) {}

  KernelBuilder::Values run(Block &body, ValueRange arguments,
                            function_ref<LoopIndex(unsigned)> index) {
    for (auto [formal, actual] : llvm::zip(body.getArguments(), arguments))
      values[formal] = {actual};
    if (auto op = dyn_cast<linalg::GenericOp>(body.getParentOp()); op && op.getNumReductionLoops())
      accumulators = op.getRegionOutputArgs();
    for (Operation &op : body.without_terminator()) {
      if (auto check = dyn_cast<cf::AssertOp>(op)) {
        emitAssert(check);
      } else if (auto position = dyn_cast<linalg::IndexOp>(op)) {
        LoopIndex loop = index(position.getDim());
        values[position] = {b.indexValue(loop.first), lanes.count > 1 ? loop.increment : 0};
      } else if (!isa<arith::ConstantOp>(op) && !isFusedProduct(op.getResult(0))) {
        Varying result = emit(&op);
        values[op.getResult(0)] = result;
      }
    }
    return llvm::map_to_vector(body.getTerminator()->getOperands(), [&](Value result) {
      return get(result).isUniform() ? get(result).value : widen(result);
    });
  }

private:
  Varying get(Value original) {
    if (auto constant = original.getDefiningOp<arith::ConstantOp>())
      return {b.constant(constant.getValue())};
    auto found = values.find(original);
    return found == values.end() ? Varying{captures.scalars.at(original)} : found->second;
  }

  Value widen(Value original) {
    auto [value, increment] = get(original);
    return increment ? ramp(b, value, increment, lanes.count) : b.splat(value, lanes.count);
  }

  // All scalars or all vectors.
  KernelBuilder::Values getAlike(ValueRange originals) {
    bool isUniform = llvm::all_of(originals, [&](Value value) { return get(value).isUniform(); });
    return llvm::map_to_vector(
        originals, [&](Value value) { return isUniform ? get(value).value : widen(value); });
  }

  // A product that is added to an accumulator, as an FMA. Elsewhere a later operation could tell
  // the difference: a floor, a comparison, or the root of what should have cancelled.
  bool isFusedProduct(Value value) const {
    if (!value.getDefiningOp<arith::MulFOp>() || !value.hasOneUse() || !value.getType().isF32())
      return false;
    auto sum = dyn_cast<arith::AddFOp>(*value.user_begin());
    return sum && sum->getBlock() == value.getParentBlock() &&
           llvm::is_contained(accumulators, sum->getOperand(value == sum.getLhs()));
  }

  Varying emit(Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return {emitExtract(extract)};
    if (isa<arith::AddFOp>(op)) {
      for (unsigned side : {0, 1}) {
        if (!isFusedProduct(op->getOperand(side)))
          continue;
        OperandRange factors = op->getOperand(side).getDefiningOp()->getOperands();
        auto inputs = getAlike({factors[0], factors[1], op->getOperand(1 - side)});
        return {multiplyAdd(b, inputs[0], inputs[1], inputs[2])};
      }
    }
    if (std::optional<int64_t> increment = getIncrement(op)) {
      auto firsts = llvm::map_to_vector(op->getOperands(), [&](Value v) { return get(v).value; });
      return {emitElementwise(b, op, firsts), *increment};
    }
    KernelBuilder::Values operands = getAlike(op->getOperands());
    if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, arith::CeilDivSIOp,
            arith::CeilDivUIOp, arith::FloorDivSIOp>(op) &&
        !get(op->getOperand(1)).isUniform())
      operands[1] = inActiveLanes(operands[1], /*otherwise=*/1);
    return {emitElementwise(b, op, operands)};
  }

  // The increment of a 64-bit result that is linear in the lane.
  std::optional<int64_t> getIncrement(Operation *op) {
    auto isWide = [](Type type) { return type.isIndex() || type.isInteger(64); };
    if (!isWide(op->getResult(0).getType()) || !llvm::all_of(op->getOperandTypes(), isWide) ||
        !isa<arith::IndexCastOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      return std::nullopt;
    Varying left = get(op->getOperands().front()), right = get(op->getOperands().back());
    if (isVector(left.value) || isVector(right.value))
      return std::nullopt;
    if (isa<arith::IndexCastOp>(op))
      return left.increment;
    if (!isa<arith::MulIOp>(op))
      return isa<arith::AddIOp>(op) ? left.increment + right.increment
                                    : left.increment - right.increment;
    std::optional<int64_t> factor = getConstantIntValue(right.value);
    if (!factor || right.increment || !llvm::isInt<24>(*factor) || !llvm::isInt<24>(left.increment))
      return std::nullopt;
    return left.increment * *factor;
  }

  Value inActiveLanes(Value value, int otherwise) {
    if (lanes.isFull())
      return value;
    Value mask = laneMask(b, lanes);
    return arith::SelectOp::create(b, mask, value, b.number(value.getType(), otherwise));
  }

  Value emitExtract(tensor::ExtractOp extract) {
    const View &view = captures.tensors.at(extract.getTensor());
    Index offset, laneStride;
    SmallVector<std::pair<Value, Index>> scattered;
    for (auto [original, stride] : llvm::zip_equal(extract.getIndices(), view.strides)) {
      auto [position, increment] = get(original);
      if (isVector(position)) {
        auto type = VectorType::get(lanes.count, b.getI64Type());
        scattered.emplace_back(arith::IndexCastOp::create(b, type, position), stride);
        continue;
      }
      offset = offset + b.toIndex(position) * stride;
      laneStride = laneStride + stride * increment;
    }
    Address address = b.advance(view.base, offset);
    if (scattered.empty())
      return load(b, address, view.element, lanes, laneStride);
    if (!laneStride.is(0))
      scattered.emplace_back(ramp(b, b.i64(0), 1, lanes.count), laneStride);
    if (scattered.size() == 1 && scattered[0].second.is(floatBytes) && view.element.isF32() &&
        lanes.isFull() && lanes.count == b.machine.lanes)
      return gatherInRow(b, address, view.element, scattered[0].first);
    Value offsets;
    for (auto [positions, stride] : scattered) {
      Value bytes = arith::MulIOp::create(b, positions, b.splat(b.i64(stride), lanes.count));
      offsets = offsets ? arith::AddIOp::create(b, offsets, bytes) : bytes;
    }
    return gather(b, address, view.element, lanes, offsets);
  }

  void emitAssert(cf::AssertOp check) {
    Value holds = get(check.getArg()).value;
    if (isVector(holds))
      holds = vector::ReductionOp::create(b, vector::CombiningKind::AND, inActiveLanes(holds, 1));
    cf::AssertOp::create(b, check.getLoc(), holds, check.getMsgAttr());
  }

  KernelBuilder &b;
  const Lanes &lanes;
  const Captures &captures;
  llvm::SmallDenseMap<Value, Varying, 16> values;
  ArrayRef<BlockArgument> accumulators;
};

} // namespace

KernelBuilder::Values emitBody(KernelBuilder &b, Block &body, ValueRange arguments,
                               const Lanes &lanes, const Captures &captures,
                               function_ref<LoopIndex(unsigned)> index) {
  return BodyEmitter(b, lanes, captures).run(body, arguments, index);
}

} // namespace mlc
