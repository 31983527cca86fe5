#include "compiler/prepare/widen_sums.h"

#include "compiler/support/loop_sizes.h"
#include "compiler/support/sums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {
namespace {

using Builder = ImplicitLocOpBuilder;

// A wide accumulator is a float, or else a pair of a sum and the errors made on the way to it.
// A complex number holds the pair, so that the operation keeps its one result.

Value widenNumber(Builder &b, Value number, Type wide) {
  if (isa<FloatType>(wide))
    return b.createOrFold<arith::ExtFOp>(wide, number);
  Value noError = arith::ConstantOp::create(b, b.getZeroAttr(number.getType()));
  return complex::CreateOp::create(b, wide, number, noError);
}

Value narrowSum(Builder &b, Value sum, Type narrow) {
  if (isa<FloatType>(sum.getType()))
    return arith::TruncFOp::create(b, narrow, sum);
  Value plain = complex::ReOp::create(b, sum), error = complex::ImOp::create(b, sum);
  // Past an infinity the error is NaN, and an error of 0 would change the sign of -0.
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(narrow));
  Value hasError = arith::CmpFOp::create(b, arith::CmpFPredicate::ONE, error, zero);
  return arith::SelectOp::create(b, hasError, arith::AddFOp::create(b, plain, error), plain);
}

Value addTerm(Builder &b, Value sum, Value term) {
  auto add = [&](Value x, Value y) -> Value { return arith::AddFOp::create(b, x, y); };
  auto subtract = [&](Value x, Value y) -> Value { return arith::SubFOp::create(b, x, y); };
  Type wide = sum.getType();
  if (isa<FloatType>(wide)) {
    // A product of widened factors is exact, and is the contraction that kernels know.
    auto product = term.getDefiningOp<arith::MulFOp>();
    if (!product)
      return add(sum, widenNumber(b, term, wide));
    Value left = widenNumber(b, product.getLhs(), wide);
    return add(sum, arith::MulFOp::create(b, left, widenNumber(b, product.getRhs(), wide)));
  }
  // Knuth's TwoSum.
  Value before = complex::ReOp::create(b, sum), after = add(before, term);
  Value taken = subtract(after, before);
  Value lostBefore = subtract(before, subtract(after, taken));
  Value error = add(lostBefore, subtract(term, taken));
  return complex::CreateOp::create(b, wide, after, add(complex::ImOp::create(b, sum), error));
}

// Makes the body yield what it added to `accumulator`, which it then no longer reads.
void yieldTerm(BlockArgument accumulator) {
  Builder b(accumulator.getLoc(), accumulator.getContext());
  while (!accumulator.use_empty()) {
    OpOperand &use = *accumulator.use_begin();
    Operation *user = use.getOwner();
    b.setInsertionPoint(user);
    if (!isa<arith::AddFOp, arith::SubFOp>(user)) {
      use.set(arith::ConstantOp::create(b, b.getFloatAttr(accumulator.getType(), -0.0)));
      continue;
    }
    // Without a zero, the sparsifier still sees that the term vanishes with its factors.
    Value term = user->getOperand(1 - use.getOperandNumber());
    if (isa<arith::SubFOp>(user))
      term = arith::NegFOp::create(b, term);
    user->getResult(0).replaceAllUsesWith(term);
    user->erase();
  }
}

// Sets each element of the tensor or buffer `to` from that of `from`, and returns what holds them.
Value convert(Builder &b, Value from, Value to, Value (*element)(Builder &, Value, Type)) {
  auto type = cast<ShapedType>(to.getType());
  AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
  auto op = linalg::GenericOp::create(
      b, isa<TensorType>(type) ? TypeRange(to) : TypeRange(), from, to,
      ArrayRef{identity, identity},
      SmallVector<utils::IteratorType>(type.getRank(), utils::IteratorType::parallel),
      [&](OpBuilder &at, Location loc, ValueRange in) {
        Builder body(loc, at);
        linalg::YieldOp::create(body, element(body, in[0], type.getElementType()));
      });
  return op->getNumResults() ? op.getResult(0) : to;
}

Value widenStart(Builder &b, Value start, Type wide) {
  if (isa<MemRefType>(start.getType()))
    return convert(b, start,
                   memref::AllocOp::create(b, memref::getMixedSizes(b, b.getLoc(), start), wide),
                   widenNumber);
  Value empty = tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), start), wide);
  auto fill = start.getDefiningOp<linalg::FillOp>();
  if (!fill || fill.value().getType() != getElementTypeOrSelf(start))
    return convert(b, start, empty, widenNumber);
  return linalg::FillOp::create(b, widenNumber(b, fill.value(), wide), empty).getResult(0);
}

void widen(linalg::GenericOp op, unsigned number, Type wide) {
  auto accumulator = cast<BlockArgument>(op.getRegionOutputArgs()[number]);
  yieldTerm(accumulator);
  accumulator.setType(wide);
  Operation *yield = op.getBody()->getTerminator();
  Builder b(op.getLoc(), yield);
  Value term = yield->getOperand(number);
  yield->setOperand(number, addTerm(b, accumulator, term));
  if (Operation *product = term.getDefiningOp(); product && isOpTriviallyDead(product))
    product->erase();

  b.setInsertionPoint(op);
  Value start = op.getDpsInits()[number], sums = widenStart(b, start, wide);
  op.setDpsInitOperand(number, sums);
  b.setInsertionPointAfter(op);
  if (op.hasPureBufferSemantics()) {
    convert(b, sums, start, narrowSum);
    return;
  }
  Value result = op.getResult(number);
  result.setType(sums.getType());
  auto fill = start.getDefiningOp<linalg::FillOp>();
  Value narrow = convert(b, result, fill ? fill.output() : start, narrowSum);
  result.replaceAllUsesExcept(narrow, narrow.getDefiningOp());
  if (fill && fill->use_empty())
    fill.erase();
}

// `choose` gives the wide type for a sum in the given one, or null.
void widenSums(func::FuncOp function, function_ref<Type(linalg::LinalgOp, FloatType)> choose) {
  SmallVector<linalg::LinalgOp> reductions;
  function.walk([&](linalg::LinalgOp op) {
    if (op.getNumReductionLoops() && (op.hasPureTensorSemantics() || op.hasPureBufferSemantics()) &&
        !sparse_tensor::hasAnySparseResult(op))
      reductions.push_back(op);
  });
  IRRewriter rewriter(function);
  for (linalg::LinalgOp op : reductions) {
    for (int64_t number = 0; number < op.getNumDpsInits(); ++number) {
      auto type = dyn_cast<FloatType>(getElementTypeOrSelf(op.getDpsInits()[number]));
      Type wide = type && isSum(*op.getBlock(), number) ? choose(op, type) : nullptr;
      if (!wide)
        continue;
      rewriter.setInsertionPoint(op);
      if (FailureOr<linalg::GenericOp> generic = linalg::generalizeNamedOp(rewriter, op);
          succeeded(generic))
        op = *generic;
      widen(cast<linalg::GenericOp>(*op), number, wide);
    }
  }
}

bool mayBeLong(linalg::LinalgOp op) {
  uint64_t terms = 1;
  for (auto [size, kind] : llvm::zip_equal(getStaticLoopSizes(op), op.getIteratorTypesArray()))
    if (linalg::isReductionIterator(kind))
      terms = llvm::SaturatingMultiply<uint64_t>(terms,
                                                 ShapedType::isDynamic(size) ? UINT64_MAX : size);
  return terms > sumBlock;
}

} // namespace

LogicalResult widenNarrowSums(func::FuncOp function) {
  widenSums(function, [](linalg::LinalgOp, FloatType type) -> Type {
    return type.getWidth() < 32 ? Float32Type::get(type.getContext()) : nullptr;
  });
  return success();
}

LogicalResult widenLongSums(func::FuncOp function) {
  widenSums(function, [](linalg::LinalgOp op, FloatType type) -> Type {
    if (!mayBeLong(op))
      return nullptr;
    if (type.isF32())
      return Float64Type::get(type.getContext());
    // The sparsifier could not follow a pair.
    return type.isF64() && !sparse_tensor::hasAnySparseOperand(op) ? ComplexType::get(type)
                                                                   : nullptr;
  });
  return success();
}

} // namespace mlc
