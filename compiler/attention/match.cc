#include "compiler/attention/match.h"

#include "compiler/kernels/form/links.h"
#include "compiler/product/product.h"
#include "compiler/simplify/elements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// More would not leave a chunk of keys in the cache.
constexpr int64_t mostFeatures = 512;

bool operator==(const Input &x, const Input &y) { return x.tensor == y.tensor && x.map == y.map; }

// A value in the body of `op`, whose loops are `loops` of those of the product with the values.
struct Scalar {
  template <typename Op>
  Op as() const {
    return op ? value.getDefiningOp<Op>() : nullptr;
  }
  Scalar operand(unsigned number) const {
    return {op, value.getDefiningOp()->getOperand(number), loops};
  }

  mutable GenericOp op;
  Value value;
  AffineMap loops;
};

// Follows the weights of the values back to their scores. It looks through casts, so that the
// kernel rounds less often than a model in 16 bits does.
class SoftmaxMatcher {
public:
  SoftmaxMatcher(GenericOp output, unsigned key) : key(key) { parts.insert(output); }

  bool match(Scalar weight) {
    weight = skipGuard(compute(weight));
    std::optional<Input> terms, sum;
    if (weight.as<arith::DivFOp>()) {
      terms = stored(weight.operand(0));
      sum = stored(weight.operand(1));
    }
    for (unsigned side = 0; side < 2 && weight.as<arith::MulFOp>() && !sum; ++side) {
      terms = stored(weight.operand(side));
      sum = matchReciprocal(weight.operand(1 - side));
    }
    if (!terms || !sum || !reduces<arith::AddFOp>(*sum, *terms))
      return false;

    Scalar exponential = enter(*terms);
    if (exponential = compute(exponential); !exponential.as<math::ExpOp>())
      return false;
    Scalar difference = compute(exponential.operand(0));
    if (!difference.as<arith::SubFOp>())
      return false;
    std::optional<Input> read = stored(difference.operand(0)), top = stored(difference.operand(1));
    if (!read || !top || !reduces<arith::MaximumFOp, arith::MaxNumFOp>(*top, *read))
      return false;
    scores = *read;
    if (emptyRows && *emptyRows == *top) {
      guard = SoftmaxGuard::NoKeys;
      emptyRows.reset();
    }
    return !(emptyRows && parts.contains(emptyRows->tensor.getDefiningOp())) && isClosed();
  }

  Input scores;
  SoftmaxGuard guard = SoftmaxGuard::None;
  std::optional<Input> emptyRows;

private:
  static Scalar skipCasts(Scalar x) {
    while (x.as<arith::ExtFOp>() || x.as<arith::TruncFOp>())
      x = x.operand(0);
    return x;
  }

  static std::optional<Input> stored(Scalar x) {
    x = skipCasts(x);
    std::optional<Input> input = x.op ? getInputOf(x.op, x.value) : std::nullopt;
    return input ? std::optional(Input{input->tensor, input->map.compose(x.loops)}) : input;
  }

  Scalar enter(const Input &element) {
    GenericOp producer = getProducer(element.tensor);
    if (!isElementwise(producer) || producer.getNumLoops() == 0 || !isPure(producer))
      return {};
    parts.insert(producer);
    return {producer, getYielded(producer),
            inversePermutation(producer.getIndexingMapsArray().back()).compose(element.map)};
  }

  // The operation that makes it, in whichever body that is.
  Scalar compute(Scalar x) {
    while (std::optional<Input> element = stored(x)) {
      Scalar inner = enter(*element);
      if (!inner.op)
        break;
      x = inner;
    }
    return skipCasts(x);
  }

  Scalar skipGuard(const Scalar &weight) {
    auto select = weight.as<arith::SelectOp>();
    if (!select || !matchPattern(select.getTrueValue(), m_AnyZeroFloat()))
      return weight;
    Scalar condition = compute(weight.operand(0)), kept = compute(weight.operand(2));
    auto isKept = [&](unsigned operand) {
      Scalar tested = compute(condition.operand(operand));
      return tested.value == kept.value && tested.loops == kept.loops;
    };
    auto compare = condition.as<arith::CmpFOp>();
    using enum arith::CmpFPredicate;
    if ((condition.as<math::IsNaNOp>() && isKept(0)) ||
        (compare && llvm::is_contained({UNO, UNE}, compare.getPredicate()) && isKept(0) &&
         isKept(1))) {
      guard = SoftmaxGuard::AnyNan;
      return kept;
    }
    if (compare && compare.getPredicate() == OEQ && matchPattern(compare.getRhs(), m_NegInfFloat()))
      emptyRows = stored(condition.operand(0));
    return emptyRows && !emptyRows->map.isFunctionOfDim(key) ? kept : Scalar();
  }

  std::optional<Input> matchReciprocal(const Scalar &factor) {
    std::optional<Input> element = stored(factor);
    if (element && element->map.isFunctionOfDim(key))
      return std::nullopt;
    Scalar quotient = compute(factor);
    auto division = quotient.as<arith::DivFOp>();
    return division && matchPattern(division.getLhs(), m_OneFloat()) ? stored(quotient.operand(1))
                                                                     : std::nullopt;
  }

  // Whether `result` combines all of the row that `terms` is in.
  template <typename... Combiners>
  bool reduces(Input result, const Input &terms) {
    while (isElementwise(getProducer(result.tensor)))
      if (std::optional<Input> cast = stored(enter(result)))
        result = *cast;
      else
        return false;
    std::optional<Reduction> reduction = matchReduction(result.tensor);
    if (!reduction || !isa<Combiners...>(reduction->combiner) || !isPure(reduction->op) ||
        reduction->op.getNumReductionLoops() != 1)
      return false;
    const APFloat &start = reduction->start;
    bool isLowest = start.isNaN() ? isa<arith::MaxNumFOp>(reduction->combiner)
                                  : start.isNegative() && (start.isInfinity() || start.isLargest());
    if (isa<arith::AddFOp>(reduction->combiner) ? !start.isZero() : !isLowest)
      return false;
    GenericOp op = reduction->op;
    std::optional<Input> read =
        stored({op, reduction->term,
                AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())});
    if (!read || read->tensor != terms.tensor || !read->map.isPermutation())
      return false;
    parts.insert(op);
    AffineMap row =
        op.getIndexingMapsArray().back().compose(inversePermutation(read->map)).compose(terms.map);
    return row == result.map && !row.isFunctionOfDim(key);
  }

  // Whether nothing else needs the scores, or what is made of them on the way.
  bool isClosed() const {
    auto isOnlyForParts = [&](Value tensor) {
      return getElementTypeOrSelf(tensor).getIntOrFloatBitWidth() <= 32 &&
             llvm::all_of(tensor.getUsers(), [&](Operation *user) { return parts.contains(user); });
    };
    return isOnlyForParts(scores.tensor) &&
           llvm::all_of(llvm::drop_begin(parts),
                        [&](Operation *part) { return isOnlyForParts(part->getResult(0)); });
  }

  unsigned key;
  // The product with the values first.
  SetVector<Operation *> parts;
};

// A sum from zero, in f32, of products of two floating-point tensors in memory.
std::optional<Product> matchPlainProduct(GenericOp op) {
  std::optional<Product> product = Product::match(op);
  auto isPlain = [](const Factor &factor) {
    return (factor.cast == Factor::Cast::None || factor.cast == Factor::Cast::Extend) &&
           factor.map().isProjectedPermutation() &&
           !isa_and_present<tensor::EmptyOp, linalg::FillOp>(factor.tensor().getDefiningOp());
  };
  if (!product || !product->isMultiplyAdd || product->factors.size() != 2 ||
      !product->sumType().isF32() || !product->startsAtZero() || findObstacle(op) ||
      !llvm::all_of(product->factors, isPlain))
    return std::nullopt;
  return product;
}

// The product that `scores` is, or is an elementwise function of.
std::optional<Input> findProducts(const Input &scores) {
  GenericOp op = getProducer(scores.tensor);
  if (isContraction(op))
    return scores;
  if (!isElementwise(op) || !isPure(op) || findObstacle(op))
    return std::nullopt;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (isContraction(getProducer(input->get())) && input->get().hasOneUse() && map.isPermutation())
      return Input{
          input->get(),
          map.compose(inversePermutation(op.getIndexingMapsArray().back())).compose(scores.map)};
  }
  return std::nullopt;
}

// From `loops`, in that order, to `count` loops. Those that it lacks are 0.
AffineMap reorder(ArrayRef<unsigned> loops, unsigned count, MLIRContext *context) {
  return inverseAndBroadcastProjectedPermutation(
      AffineMap::getMultiDimMapWithTargets(count, loops, context));
}

// The kernel reads the features in vectors.
bool hasFeaturesLast(const Input &tensor, unsigned keyLoop, ArrayRef<Size> features) {
  int64_t count = 1;
  for (const Size &size : features)
    count = size.isStatic() ? std::min(count * size.factor, mostFeatures + 1) : 0;
  return count > 1 && count <= mostFeatures && tensor.map.isFunctionOfDim(keyLoop) &&
         getLoops(tensor.map).back() > keyLoop;
}

std::optional<Attention> describe(const Product &output, const Factor &weights,
                                  const Factor &values, unsigned key, const SoftmaxMatcher &softmax,
                                  Sizes &sizes) {
  std::optional<Input> products = findProducts(softmax.scores);
  std::optional<Product> first =
      products ? matchPlainProduct(getProducer(products->tensor)) : std::nullopt;
  if (!first || !products->map.isProjectedPermutation() ||
      !isPermutationOf(getLoops(products->map), getLoops(weights.map()), {}))
    return std::nullopt;

  // For each axis of the scores, its loop in each product.
  Loops inOutput = getLoops(products->map), inFirst = getLoops(first->resultMap());
  auto firstLoop = [&](unsigned loop) {
    return inFirst[llvm::find(inOutput, loop) - inOutput.begin()];
  };
  std::optional<MatrixProduct> matrices = first->along(firstLoop(key));
  if (!matrices)
    return std::nullopt;
  Shape outputSizes = getLoopSizes(output.op, sizes), firstSizes = getLoopSizes(first->op, sizes);
  auto rankOf = [&](unsigned loop) {
    bool isBatch = values.uses(loop) || matrices->right.uses(firstLoop(loop));
    return std::tuple(loop == key, !isBatch, outputSizes[loop].isStatic(),
                      isBatch ? 0 : -outputSizes[loop].factor, loop);
  };
  Loops outputOrder = inOutput;
  llvm::sort(outputOrder, [&](unsigned x, unsigned y) { return rankOf(x) < rankOf(y); });
  Loops firstOrder = llvm::map_to_vector<4>(outputOrder, firstLoop);

  Attention found{.output = output.op, .guard = softmax.guard};
  MLIRContext *context = output.op.getContext();
  AffineMap toScores = reorder(outputOrder, outputSizes.size(), context);
  found.products = {products->tensor, products->map.compose(toScores)};
  found.scores = {softmax.scores.tensor, softmax.scores.map.compose(toScores)};
  for (unsigned loop : outputOrder) {
    found.scoreShape.push_back(outputSizes[loop]);
    found.batchLoops += loop != key && !std::get<1>(rankOf(loop));
  }
  for (unsigned loop : without(getLoops(matrices->right.map()), inFirst)) {
    firstOrder.push_back(loop);
    found.keyFeatures.push_back(firstSizes[loop]);
  }
  for (unsigned loop : without(getLoops(values.map()), inOutput)) {
    outputOrder.push_back(loop);
    found.valueFeatures.push_back(outputSizes[loop]);
  }
  if (firstOrder.size() != firstSizes.size() || outputOrder.size() != outputSizes.size())
    return std::nullopt;

  AffineMap toFirst = reorder(firstOrder, firstSizes.size(), context);
  AffineMap toOutput = reorder(outputOrder, outputSizes.size(), context);
  found.queries = {matrices->left.tensor(), matrices->left.map().compose(toFirst)};
  found.keys = {matrices->right.tensor(), matrices->right.map().compose(toFirst)};
  found.values = {values.tensor(), values.map().compose(toOutput)};
  found.resultMap = output.resultMap().compose(toOutput);
  if (softmax.emptyRows)
    found.emptyRows = {softmax.emptyRows->tensor,
                       softmax.emptyRows->map.compose(
                           inverseAndBroadcastProjectedPermutation(output.resultMap()))};
  if (!hasFeaturesLast(found.keys, found.keyLoop(), found.keyFeatures) ||
      !hasFeaturesLast(found.values, found.keyLoop(), found.valueFeatures))
    return std::nullopt;
  return found;
}

} // namespace

std::optional<Attention> Attention::match(GenericOp output, Sizes &sizes) {
  std::optional<Product> product = matchPlainProduct(output);
  if (!product || output.getNumReductionLoops() != 1)
    return std::nullopt;
  Loops summed;
  output.getReductionDims(summed);
  AffineMap loops = AffineMap::getMultiDimIdentityMap(output.getNumLoops(), output.getContext());
  for (unsigned side : {0, 1}) {
    const Factor &weights = product->factors[side];
    SoftmaxMatcher softmax(output, summed[0]);
    if (weights.uses(summed[0]) && weights.tensor().hasOneUse() &&
        softmax.match({output, output.getMatchingBlockArgument(weights.operand), loops}))
      return describe(*product, weights, product->factors[1 - side], summed[0], softmax, sizes);
  }
  return std::nullopt;
}

} // namespace mlc
