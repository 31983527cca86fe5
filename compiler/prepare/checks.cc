// Turns what would be undefined behaviour into located errors, on the tuned path as on the plain.
#include "compiler/prepare/integer_ranges.h"
#include "compiler/prepare/passes.h"
#include "compiler/support/assertions.h"
#include "routines/routines.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

using Predicate = arith::CmpIPredicate;

bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp, index::DivSOp,
             index::RemSOp, index::CeilDivSOp, index::FloorDivSOp>(op);
}

bool isDivision(Operation *op) {
  return isSignedDivision(op) || isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp,
                                     index::DivUOp, index::RemUOp, index::CeilDivUOp>(op);
}

// The body of a named linalg operation has no location of its own.
Location locate(Operation *op) {
  while (isa<UnknownLoc>(op->getLoc()) && op->getParentOp())
    op = op->getParentOp();
  return op->getLoc();
}

class Checker {
public:
  Checker(Operation *op, IntegerRanges &ranges) : op(op), b(locate(op), op), ranges(ranges) {}

  void checkArithmetic();
  void checkIndices();
  void checkSizes();

private:
  Value index(OpFoldResult value) { return getValueOrCreateConstantIndexOp(b, b.getLoc(), value); }
  Value index(int64_t value) { return arith::ConstantIndexOp::create(b, value); }
  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return b.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value either(Value lhs, Value rhs) { return b.createOrFold<arith::OrIOp>(lhs, rhs); }
  Value both(Value lhs, Value rhs) { return b.createOrFold<arith::AndIOp>(lhs, rhs); }
  Value getSize(Value shaped, int64_t dim);
  Value getRank(Value shaped);
  Value multiplySizes(Value rank, function_ref<Value(Value dim)> size);

  StringRef getName() { return op->getName().getStringRef(); }

  void require(Value condition, ArrayRef<MessagePart> message);
  void requireDivisor(Value divisor, Value zero) {
    require(compare(Predicate::ne, divisor, zero), {"integer division by zero"});
  }
  // Ends the message with both sizes.
  void requireEqual(Value lhs, Value rhs, const Twine &message) {
    require(compare(Predicate::eq, lhs, rhs), {message.str(), ": ", lhs, " and ", rhs});
  }
  void requireNonNegative(Value size, StringRef what) {
    require(compare(Predicate::sge, size, index(0)), {what, " is negative: ", size});
  }
  void checkDivision();
  void checkDivisors(AffineMap map);
  void checkElement(Value shaped, ValueRange indices);
  void checkSlice(Value whole, OffsetSizeAndStrideOpInterface slice);
  void checkLoops(linalg::LinalgOp linalgOp);
  void checkCast(Value source, ShapedType type);
  void checkReshape(tensor::ReshapeOp reshape);

  Operation *op;
  ImplicitLocOpBuilder b;
  IntegerRanges &ranges;
};

Value Checker::getSize(Value shaped, int64_t dim) {
  // Outside the body that is being checked, so that it stays free of tensors.
  OpBuilder::InsertionGuard guard(b);
  if (auto body = op->getParentOfType<linalg::LinalgOp>();
      body && !body->isAncestor(shaped.getParentRegion()->getParentOp()))
    b.setInsertionPoint(body);
  return isa<TensorType>(shaped.getType()) ? b.createOrFold<tensor::DimOp>(shaped, dim)
                                           : b.createOrFold<memref::DimOp>(shaped, dim);
}

Value Checker::getRank(Value shaped) {
  return isa<TensorType>(shaped.getType()) ? b.createOrFold<tensor::RankOp>(shaped)
                                           : b.createOrFold<memref::RankOp>(shaped);
}

Value Checker::multiplySizes(Value rank, function_ref<Value(Value dim)> size) {
  Value product = index(1);
  if (std::optional<int64_t> known = getConstantIntValue(rank)) {
    for (int64_t dim = 0; dim < *known; ++dim)
      product = b.createOrFold<arith::MulIOp>(product, size(index(dim)));
    return product;
  }
  auto loop = scf::ForOp::create(b, index(0), rank, product, product);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  product = arith::MulIOp::create(b, loop.getRegionIterArg(0), size(loop.getInductionVar()));
  scf::YieldOp::create(b, product);
  return loop.getResult(0);
}

void Checker::require(Value condition, ArrayRef<MessagePart> message) {
  if (auto lanes = dyn_cast<VectorType>(condition.getType())) {
    Value flat = b.createOrFold<vector::ShapeCastOp>(
        VectorType::get(lanes.getNumElements(), b.getI1Type()), condition);
    condition = vector::ReductionOp::create(b, vector::CombiningKind::AND, flat);
  }
  createAssertion(b, condition, message);
}

void Checker::checkDivision() {
  Value dividend = op->getOperand(0);
  Value divisor = op->getOperand(1);
  if (isa<TensorType>(divisor.getType()))
    return;
  auto constant = [&](const APInt &value) -> Value {
    if (divisor.getType().isIndex())
      return index(value.getSExtValue());
    return createScalarOrSplatConstant(b, b.getLoc(), divisor.getType(), value);
  };
  ConstantIntRanges range = ranges.get(divisor);
  unsigned width = range.umin().getBitWidth();
  if (range.umin().isZero() && !range.smin().isStrictlyPositive() && !range.smax().isNegative())
    requireDivisor(divisor, constant(APInt::getZero(width)));
  if (isSignedDivision(op) && range.umax().isAllOnes() && range.smin().isNegative() &&
      ranges.get(dividend).smin().isMinSignedValue())
    require(either(compare(Predicate::ne, divisor, constant(APInt::getAllOnes(width))),
                   compare(Predicate::ne, dividend, constant(APInt::getSignedMinValue(width)))),
            {"integer division overflows"});
}

void Checker::checkDivisors(AffineMap map) {
  auto check = [&](AffineExpr expr) {
    auto division = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!division || expr.getKind() == AffineExprKind::Add ||
        expr.getKind() == AffineExprKind::Mul || isa<AffineConstantExpr>(division.getRHS()))
      return;
    Value divisor = affine::AffineApplyOp::create(
        b, AffineMap::get(map.getNumDims(), map.getNumSymbols(), division.getRHS()),
        op->getOperands());
    requireDivisor(divisor, index(0));
  };
  for (AffineExpr result : map.getResults())
    result.walk(check);
}

void Checker::checkArithmetic() {
  if (isDivision(op))
    return checkDivision();
  llvm::TypeSwitch<Operation *>(op)
      .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          [&](auto affineOp) { checkDivisors(affineOp.getMap()); })
      .Case([&](affine::AffineDelinearizeIndexOp split) {
        for (OpFoldResult size : split.getEffectiveBasis())
          requireDivisor(index(size), index(0));
      })
      .Case([&](math::IPowIOp power) {
        if (isa<TensorType>(power.getType()) || !ranges.get(power.getRhs()).smin().isNegative())
          return;
        Value zero = arith::ConstantOp::create(b, b.getZeroAttr(power.getType()));
        require(either(compare(Predicate::ne, power.getLhs(), zero),
                       compare(Predicate::sge, power.getRhs(), zero)),
                {"zero to a negative power is an integer division by zero"});
      });
}

void Checker::checkElement(Value shaped, ValueRange indices) {
  for (auto [dim, size] : llvm::enumerate(cast<ShapedType>(shaped.getType()).getShape())) {
    if (ShapedType::isStatic(size) && ranges.get(indices[dim]).umax().ult(size))
      continue;
    Value limit = getSize(shaped, int64_t(dim));
    bool hasNumbers = canReportNumbers(b.getInsertionBlock());
    SmallVector<MessagePart> message = {"index out of range in dimension ", int64_t(dim)};
    if (hasNumbers || ShapedType::isStatic(size))
      message.append({", whose size is ", limit});
    if (hasNumbers)
      message.append({": ", indices[dim]});
    require(compare(Predicate::ult, indices[dim], limit), message);
  }
}

void Checker::checkSlice(Value whole, OffsetSizeAndStrideOpInterface slice) {
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides())) {
    Value limit = getSize(whole, int64_t(dim));
    Value first = index(offset);
    Value count = index(size);
    Value inside = compare(Predicate::ule, count, limit);
    if (!isZeroInteger(offset) || !isOneInteger(stride)) {
      Value span = b.createOrFold<arith::MulIOp>(b.createOrFold<arith::SubIOp>(count, index(1)),
                                                 index(stride));
      Value last = b.createOrFold<arith::AddIOp>(first, span);
      Value ends =
          both(compare(Predicate::ult, first, limit), compare(Predicate::ult, last, limit));
      // A step so long that `last` would wrap round.
      if (!getConstantIntValue(stride)) {
        Value length = b.createOrFold<math::AbsIOp>(index(stride));
        ends = both(ends, either(compare(Predicate::eq, count, index(1)),
                                 compare(Predicate::ult, length, limit)));
      }
      inside = either(compare(Predicate::eq, count, index(0)), both(inside, ends));
    }
    require(inside, {"slice out of range in dimension ", int64_t(dim), ", whose size is ", limit,
                     ": offset ", first, ", size ", count, ", stride ", index(stride)});
  }
}

void Checker::checkIndices() {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](tensor::ExtractOp read) { checkElement(read.getTensor(), read.getIndices()); })
      .Case([&](tensor::InsertOp write) { checkElement(write.getDest(), write.getIndices()); })
      .Case<memref::LoadOp, memref::StoreOp>(
          [&](auto access) { checkElement(access.getMemRef(), access.getIndices()); })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
          [&](auto slice) { checkSlice(slice.getSource(), slice); })
      .Case([&](tensor::InsertSliceOp slice) { checkSlice(slice.getDest(), slice); })
      .Case([&](tensor::ParallelInsertSliceOp slice) {
        b.setInsertionPoint(slice->getParentOp());
        checkSlice(slice.getDest(), slice);
      })
      .Case<tensor::DimOp, memref::DimOp>([&](auto dim) {
        Value rank = getRank(dim.getSource());
        require(compare(Predicate::ult, dim.getIndex(), rank),
                {"there is no such dimension: ", dim.getIndex(), " in rank ", rank});
      });
}

void Checker::checkLoops(linalg::LinalgOp linalgOp) {
  if (!linalgOp.hasDynamicShape())
    return;
  SmallVector<Value> trips(linalgOp.getNumLoops());
  SmallVector<std::pair<AffineExpr, Value>> windows;
  for (OpOperand &operand : linalgOp->getOpOperands()) {
    for (auto [dim, expr] :
         llvm::enumerate(linalgOp.getMatchingIndexingMap(&operand).getResults())) {
      Value size = getSize(operand.get(), int64_t(dim));
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        windows.emplace_back(expr, size);
      else if (!trips[loop.getPosition()])
        trips[loop.getPosition()] = size;
      else
        requireEqual(trips[loop.getPosition()], size,
                     "the operands of " + getName() + " differ in size");
    }
  }
  if (windows.empty() || llvm::is_contained(trips, Value()))
    return;
  Value isEmpty = arith::ConstantIntOp::create(b, 0, 1);
  SmallVector<OpFoldResult> firsts(trips.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> lasts;
  for (Value trip : trips) {
    isEmpty = either(isEmpty, compare(Predicate::eq, trip, index(0)));
    lasts.push_back(b.createOrFold<arith::SubIOp>(trip, index(1)));
  }
  for (auto [expr, size] : windows) {
    for (ArrayRef<OpFoldResult> corner : {firsts, lasts}) {
      Value reached = index(affine::makeComposedFoldedAffineApply(
          b, b.getLoc(), AffineMap::get(trips.size(), 0, expr), corner));
      require(either(isEmpty, compare(Predicate::ult, reached, size)),
              {"an operand of ", getName(), " is too small: its size is ", size, ", and index ",
               reached, " is read"});
    }
  }
}

void Checker::checkCast(Value source, ShapedType type) {
  if (!type.hasRank())
    return;
  Value rank = getRank(source);
  require(compare(Predicate::eq, rank, index(type.getRank())),
          {"the cast's operand has another rank: ", rank, ", not ", type.getRank()});
  for (auto [dim, wanted] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isDynamic(wanted))
      continue;
    Value size = getSize(source, int64_t(dim));
    require(compare(Predicate::eq, size, index(wanted)),
            {"dimension ", int64_t(dim), " must be ", wanted, ", but is ", size});
  }
}

void Checker::checkReshape(tensor::ReshapeOp reshape) {
  Value before = multiplySizes(getRank(reshape.getSource()), [&](Value dim) {
    return b.createOrFold<tensor::DimOp>(reshape.getSource(), dim);
  });
  Value after = multiplySizes(getSize(reshape.getShape(), 0), [&](Value dim) {
    Value size =
        getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(),
                                        b.createOrFold<tensor::ExtractOp>(reshape.getShape(), dim));
    requireNonNegative(size, "a size of the new shape");
    return size;
  });
  requireEqual(before, after, "the new shape has another number of elements");
}

void Checker::checkSizes() {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](linalg::LinalgOp linalgOp) { checkLoops(linalgOp); })
      .Case<tensor::CastOp, memref::CastOp>(
          [&](auto cast) { checkCast(cast.getSource(), cast.getType()); })
      .Case([&](tensor::ConcatOp concat) {
        for (Value input : concat.getInputs().drop_front())
          for (int64_t dim = 0; dim < concat.getRank(); ++dim)
            if (std::cmp_not_equal(dim, concat.getDim()))
              requireEqual(getSize(concat.getInputs().front(), dim), getSize(input, dim),
                           "the operands of tensor.concat differ in size");
      })
      .Case([&](tensor::InsertSliceOp slice) {
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        int64_t sourceDim = 0;
        for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes()))
          if (!dropped[dim])
            requireEqual(getSize(slice.getSource(), sourceDim++), index(size),
                         "the inserted tensor is not of the slice's size");
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto expand) {
        SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
        for (auto [dim, group] : llvm::enumerate(expand.getReassociationIndices())) {
          Value count = index(1);
          for (int64_t part : group)
            count = b.createOrFold<arith::MulIOp>(count, index(sizes[part]));
          requireEqual(getSize(expand.getSrc(), int64_t(dim)), count,
                       "the new shape has another number of elements");
        }
      })
      .Case([&](tensor::ReshapeOp reshape) { checkReshape(reshape); })
      .Case([&](tensor::PadOp pad) {
        for (Value amount : llvm::concat<Value>(pad.getLow(), pad.getHigh()))
          if (ranges.get(amount).smin().isNegative())
            requireNonNegative(amount, "the padding");
      })
      .Case([&](tensor::EmptyOp empty) {
        for (Value size : empty.getDynamicSizes())
          if (ranges.get(size).smin().isNegative())
            requireNonNegative(size, "a size");
      })
      .Case([&](memref::CopyOp copy) {
        if (copy.getSource().getType().hasRank() && copy.getTarget().getType().hasRank())
          for (int64_t dim = 0; dim < copy.getSource().getType().getRank(); ++dim)
            requireEqual(getSize(copy.getSource(), dim), getSize(copy.getTarget(), dim),
                         "the operands of memref.copy differ in size");
      })
      .Case([&](scf::ForOp loop) {
        if (!loop.getUnsignedCmp() && !ranges.get(loop.getStep()).smin().isStrictlyPositive())
          require(compare(Predicate::sgt, loop.getStep(),
                          arith::ConstantOp::create(b, b.getZeroAttr(loop.getStep().getType()))),
                  {"the loop's step must be positive"});
      });
}

// The sparsifier reads bodies as expressions, and has no place for an assertion.
bool isInSparseBody(Operation *op) {
  auto body = op->getParentOfType<linalg::LinalgOp>();
  return body && sparse_tensor::hasAnySparseOperandOrResult(body);
}

} // namespace

void insertChecks(func::FuncOp function, Checks checks) {
  // A named operation's body follows from its name, so it cannot gain an assertion.
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    if (llvm::any_of(llvm::make_pointer_range(*op.getBlock()), isDivision))
      (void)linalg::generalizeNamedOp(rewriter, op);
  });

  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) { ops.push_back(op); });
  IntegerRanges ranges;
  for (Operation *op : llvm::make_filter_range(ops, std::not_fn(isInSparseBody))) {
    Checker checker(op, ranges);
    checker.checkArithmetic();
    if (!op->removeAttr(routine::inRangeAttrName) && checks.indices)
      checker.checkIndices();
    if (checks.sizes)
      checker.checkSizes();
  }
}

} // namespace mlc
