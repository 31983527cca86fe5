#include "compiler/product/product.h"

#include "compiler/dialect/dialect.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

Loops getLoops(AffineMap map) {
  Loops loops;
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr part) {
      if (auto loop = dyn_cast<AffineDimExpr>(part))
        loops.push_back(loop.getPosition());
    });
  return loops;
}

Loops without(ArrayRef<unsigned> loops, ArrayRef<unsigned> others) {
  return llvm::filter_to_vector<4>(
      loops, [&](unsigned loop) { return !llvm::is_contained(others, loop); });
}

bool isPermutationOf(ArrayRef<unsigned> loops, ArrayRef<unsigned> first,
                     ArrayRef<unsigned> second) {
  Loops both(first);
  llvm::append_range(both, second);
  return std::is_permutation(loops.begin(), loops.end(), both.begin(), both.end());
}

Type Factor::element() const { return getElementTypeOrSelf(tensor()); }

bool Factor::isInMemory() const {
  return !isa_and_present<linalg::FillOp, tensor::EmptyOp>(tensor().getDefiningOp()) &&
         !matchPattern(tensor(), m_Constant());
}

AffineMap Factor::map() const {
  return mlir::cast<linalg::GenericOp>(operand->getOwner()).getMatchingIndexingMap(operand);
}

namespace {

// A value of a body that multiplies each input once.
struct Multiplication {
  // For each input.
  SmallVector<Factor::Cast, 2> casts;
  // The multiplications and casts.
  size_t operations = 0;
};

Factor::Cast describeCast(Operation *cast) {
  if (isa<arith::ExtFOp, arith::ExtSIOp>(cast))
    return Factor::Cast::Extend;
  return isa<arith::ExtUIOp>(cast) ? Factor::Cast::ExtendUnsigned : Factor::Cast::Other;
}

std::optional<Multiplication> matchMultiplication(linalg::GenericOp op, Value value) {
  auto inputs = static_cast<size_t>(op.getNumDpsInputs());
  Multiplication found{SmallVector<Factor::Cast, 2>(inputs)};
  llvm::SmallBitVector seen(inputs);
  auto inBody = [&](Value part) { return part.getParentBlock() == op.getBody(); };
  for (SmallVector<Value> open = {value}; !open.empty();) {
    Value next = open.pop_back_val();
    if (inBody(next) && isa_and_present<arith::MulFOp, arith::MulIOp>(next.getDefiningOp())) {
      llvm::append_range(open, next.getDefiningOp()->getOperands());
      ++found.operations;
      continue;
    }
    Factor::Cast kind = Factor::Cast::None;
    for (; inBody(next) && next.getDefiningOp<CastOpInterface>(); ++found.operations) {
      kind = kind == Factor::Cast::None ? describeCast(next.getDefiningOp()) : Factor::Cast::Other;
      next = next.getDefiningOp()->getOperand(0);
    }
    auto element = dyn_cast<BlockArgument>(next);
    if (!element || !inBody(element) || element.getArgNumber() >= inputs ||
        seen[element.getArgNumber()])
      return std::nullopt;
    seen.set(element.getArgNumber());
    found.casts[element.getArgNumber()] = kind;
  }
  return seen.all() ? std::optional(found) : std::nullopt;
}

std::optional<Multiplication> matchMultiplyAdd(linalg::GenericOp op) {
  Block &body = *op.getBody();
  Value accumulator = body.getArguments().back();
  Operation *add = body.getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add) ||
      !llvm::is_contained(add->getOperands(), accumulator))
    return std::nullopt;
  Value term = add->getOperand(0) == accumulator ? add->getOperand(1) : add->getOperand(0);
  std::optional<Multiplication> found = matchMultiplication(op, term);
  // The addition and the yield are all that there may be beside it.
  return found && body.getOperations().size() == found->operations + 2 ? found : std::nullopt;
}

Loops getParallelLoops(linalg::GenericOp op) {
  Loops loops;
  op.getParallelDims(loops);
  return loops;
}

} // namespace

bool isElementwiseProduct(linalg::GenericOp op) {
  return op.getNumDpsInputs() == 2 && op->getNumResults() == 1 &&
         llvm::hasSingleElement(op.getBody()->without_terminator()) &&
         llvm::all_of(op.getIndexingMapsArray(),
                      [](AffineMap map) { return map.isPermutation(); }) &&
         op.getNumReductionLoops() == 0 &&
         matchMultiplication(op, op.getBody()->getTerminator()->getOperand(0));
}

std::optional<Product> Product::match(linalg::GenericOp op) {
  if (!op || op->getNumResults() != 1 || op.getNumDpsInputs() < 2 || op.getNumReductionLoops() == 0)
    return std::nullopt;
  Product product{op};
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.getRank(input) > 0 && op.payloadUsesValueFromOperand(input))
      product.factors.push_back({input});
  if (product.factors.size() < 2)
    return std::nullopt;
  std::optional<Multiplication> found = matchMultiplyAdd(op);
  if (found && found->casts.size() == product.factors.size()) {
    product.isMultiplyAdd = true;
    for (auto [factor, cast] : llvm::zip_equal(product.factors, found->casts))
      factor.cast = cast;
  }
  return product;
}

bool Product::isPlain() const {
  return isMultiplyAdd &&
         llvm::all_of(factors, [](Factor factor) { return factor.cast == Factor::Cast::None; });
}

bool Product::startsAtZero() const {
  Value start = op.getOutputs()[0];
  // A sparse tensor that is empty has no entries.
  if (cast<RankedTensorType>(start.getType()).getEncoding())
    return start.getDefiningOp<tensor::EmptyOp>();
  if (auto fill = start.getDefiningOp<linalg::FillOp>())
    start = fill.value();
  return matchPattern(start, m_AnyZeroFloat()) || matchPattern(start, m_Zero());
}

Type Product::sumType() const { return getElementTypeOrSelf(op.getResult(0)); }

AffineMap Product::resultMap() const { return op.getIndexingMapMatchingResult(op->getResult(0)); }

AffineMap Product::storedMap() const {
  Value sums = op.getResult(0);
  auto user = sums.hasOneUse() ? dyn_cast<linalg::GenericOp>(*sums.user_begin()) : nullptr;
  if (!user || user->getNumResults() == 0 || user->getBlock() != op->getBlock())
    return resultMap();
  AffineMap read = user.getMatchingIndexingMap(&*sums.use_begin());
  AffineMap written = user.getIndexingMapMatchingResult(user->getResult(0));
  if (!read.isPermutation() || !written.isPermutation() || read.getNumResults() == 0)
    return resultMap();
  return written.compose(inversePermutation(read)).compose(resultMap());
}

std::optional<MatrixProduct> Product::along(unsigned column) const {
  if (factors.size() != 2 || factors[0].uses(column) == factors[1].uses(column))
    return std::nullopt;
  return factors[1].uses(column) ? MatrixProduct{*this, factors[0], factors[1]}
                                 : MatrixProduct{*this, factors[1], factors[0]};
}

std::optional<MatrixProduct> Product::alongLastLoop() const {
  unsigned parallel = op.getNumParallelLoops();
  return parallel ? along(parallel - 1) : std::nullopt;
}

std::optional<MatrixProduct> Product::withWeight(function_ref<bool(Value)> isWeight) const {
  if (factors.size() != 2)
    return std::nullopt;
  MatrixProduct layer{*this, factors[0], factors[1]};
  if (isWeight(layer.left.tensor()))
    std::swap(layer.left, layer.right);
  Loops summed;
  op.getReductionDims(summed);
  if (isWeight(layer.left.tensor()) || !isWeight(layer.right.tensor()) ||
      !layer.right.map().isProjectedPermutation() ||
      ShapedType::isDynamicShape(op.getShape(layer.right.operand)) ||
      !without(summed, getLoops(layer.right.map())).empty() ||
      !resultMap().isProjectedPermutation() ||
      !isPermutationOf(getLoops(resultMap()), getParallelLoops(op), {}))
    return std::nullopt;
  return layer;
}

Loops MatrixProduct::rows() const { return without(getParallelLoops(op), getLoops(right.map())); }

Loops MatrixProduct::columns() const {
  return without(without(getParallelLoops(op), rows()), getLoops(left.map()));
}

Loops MatrixProduct::depth() const { return orderReductionLoops(op); }

int64_t MatrixProduct::count(ArrayRef<unsigned> loops) const {
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  return nominalCount(llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; }));
}

bool MatrixProduct::isSummed(AffineExpr index) const {
  Loops summed;
  op.getReductionDims(summed);
  return llvm::any_of(summed, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
}

Loops orderReductionLoops(linalg::GenericOp op) {
  Loops loops;
  op.getReductionDims(loops);
  // Those that are constants come last.
  SmallVector<OpOperand *> inputs;
  for (bool isConstant : {false, true})
    for (OpOperand *input : op.getDpsInputOperands())
      if (op.payloadUsesValueFromOperand(input) &&
          (matchPattern(input->get(), m_Constant()) || input->get().getDefiningOp<QuantizedOp>()) ==
              isConstant)
        inputs.push_back(input);
  if (inputs.empty())
    return loops;
  auto axisOf = [&](OpOperand *input, unsigned loop) {
    ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(input).getResults();
    return llvm::find_if(indices, [&](AffineExpr index) { return index.isFunctionOfDim(loop); }) -
           indices.begin();
  };
  // The few channels of a picture go inside its windows, whose terms are slow to unroll: the rows
  // of a tile would share loads, and run out of registers to hold them.
  constexpr int64_t fewChannels = 4;
  AffineMap read = op.getMatchingIndexingMap(inputs.front());
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  auto rankOf = [&](unsigned loop) {
    bool isFewChannels =
        !read.isProjectedPermutation() && sizeOrNominal(sizes[loop]) <= fewChannels &&
        llvm::is_contained(read.getResults(), getAffineDimExpr(loop, op.getContext()));
    // A weight settles ties, so that a product's order does not depend on its loops' numbers.
    return std::tuple(isFewChannels, axisOf(inputs.front(), loop), axisOf(inputs.back(), loop),
                      loop);
  };
  llvm::sort(loops, [&](unsigned x, unsigned y) { return rankOf(x) < rankOf(y); });
  return loops;
}

} // namespace mlc
