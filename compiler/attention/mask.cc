#include "compiler/attention/mask.h"

#include "compiler/kernels/form/links.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/layer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// A score this far down has a weight of exactly 0, beside any that is not.
constexpr double hiddenScore = -1e30;

// Every head of every layer will repeat it.
bool isCheap(GenericOp mask) {
  constexpr size_t mostOperations = 32;
  return isElementwise(mask) && isPure(mask) && !findObstacle(mask) &&
         mask.getBody()->getOperations().size() <= mostOperations &&
         llvm::none_of(
             *mask.getBody(),
             [](Operation &op) { return isExpensive(&op) || isa<tensor::ExtractOp>(op); }) &&
         llvm::none_of(mask.getInputs(),
                       [](Value input) { return isContraction(getProducer(input)); });
}

// Its destination stays, unread, to give the loops their sizes.
void inlineInto(GenericOp user, OpOperand &use) {
  unsigned number = use.getOperandNumber();
  addInput(user, getProducer(use.get()).getOutputs()[0], user.getMatchingIndexingMap(&use));
  inlineProducer(user, *user.getDpsInputOperand(number));
}

std::optional<double> getConstant(Value value) {
  APFloat constant(0.0);
  return matchPattern(value, m_ConstantFloat(&constant)) ? std::optional(constant.convertToDouble())
                                                         : std::nullopt;
}

bool hides(Value score) { return getConstant(score).value_or(0) <= hiddenScore; }

// The values of a body that `value` is made from, and itself, in order.
void collectSlice(Value value, Block *body, SetVector<Value> &slice) {
  if (value.getParentBlock() != body || slice.contains(value))
    return;
  if (Operation *op = value.getDefiningOp())
    for (Value operand : op->getOperands())
      collectSlice(operand, body, slice);
  slice.insert(value);
}

// A bias that hides a key by being far down, or a condition that does so by being `hiding`.
struct Veil {
  Value value;
  bool hiding = true;
};

// Walks from the score to the product, as long as a hidden score would stay hidden.
SmallVector<Veil> findVeils(GenericOp scores, Value product) {
  auto isScore = [&](Value value) {
    SetVector<Value> slice;
    collectSlice(value, scores.getBody(), slice);
    return slice.contains(product);
  };
  SmallVector<Veil> veils;
  double scale = 1;
  for (Value score = getYielded(scores); Operation *op = score.getDefiningOp();) {
    auto inner = llvm::filter_to_vector(op->getOperands(), isScore);
    if (inner.size() != 1)
      break;
    score = inner.front();
    Value other =
        op->getOperands()[op->getOperands().back() == score ? 0 : op->getNumOperands() - 1];
    if (auto select = dyn_cast<arith::SelectOp>(op)) {
      bool isKeptIfTrue = select.getTrueValue() == score;
      if (!hides(isKeptIfTrue ? select.getFalseValue() : select.getTrueValue()))
        break;
      veils.push_back({select.getCondition(), !isKeptIfTrue});
    } else if (isa<arith::AddFOp>(op)) {
      veils.push_back({other});
    } else if (isa<arith::MulFOp>(op)) {
      scale *= getConstant(other).value_or(0);
      if (!(scale >= 0x1p-10))
        break;
    } else if (!isa<arith::ExtFOp, arith::TruncFOp>(op) &&
               !(isa<arith::MaximumFOp, arith::MaxNumFOp>(op) && hides(other))) {
      break;
    }
  }
  return veils;
}

llvm::SmallBitVector findUsedLoops(GenericOp op, const SetVector<Value> &slice) {
  llvm::SmallBitVector used(op.getNumLoops());
  for (Value value : slice) {
    if (auto index = value.getDefiningOp<linalg::IndexOp>())
      used.set(index.getDim());
    else if (OpOperand *input = getOperandOf(op, value))
      used |= ~getUnusedDimsBitVector(op.getMatchingIndexingMap(input));
  }
  return used;
}

Value emitIsHidden(ImplicitLocOpBuilder &b, ArrayRef<Veil> veils, const IRMapping &mapping) {
  Value isHidden = arith::ConstantIntOp::create(b, 0, 1);
  for (auto [original, hiding] : veils) {
    Value veil = mapping.lookupOrDefault(original);
    if (isa<FloatType>(veil.getType()))
      veil = arith::CmpFOp::create(
          b, arith::CmpFPredicate::OLE, veil,
          arith::ConstantOp::create(b, b.getFloatAttr(veil.getType(), hiddenScore)));
    else if (!hiding)
      veil = arith::XOrIOp::create(b, veil, arith::ConstantIntOp::create(b, 1, 1));
    isHidden = b.createOrFold<arith::OrIOp>(veil, isHidden);
  }
  return isHidden;
}

} // namespace

void inlineMasks(GenericOp scores, unsigned batchLoops) {
  unsigned key = scores.getNumLoops() - 1;
  auto tryToInline = [&](OpOperand *input) {
    AffineMap map = scores.getMatchingIndexingMap(input);
    GenericOp mask = getProducer(input->get());
    auto isUsed = [&](unsigned loop) { return map.isFunctionOfDim(loop); };
    if (!isUsed(key) || llvm::none_of(llvm::seq(batchLoops, key), isUsed) || !isCheap(mask))
      return false;
    // A model may also ask of it whether a query sees any key.
    for (OpOperand &use : llvm::make_early_inc_range(mask->getUses()))
      if (GenericOp user = asGeneric(use.getOwner());
          isPlainReduction(user) && user.getNumDpsInputs() == 1 && user.isDpsInput(&use))
        inlineInto(user, use);
    return inlineProducer(scores, *input);
  };
  while (llvm::any_of(scores.getDpsInputOperands(), tryToInline)) {
  }
}

SmallVector<Input, 2> findSeenKeys(GenericOp scores, Value product, Sizes &sizes) {
  unsigned key = scores.getNumLoops() - 1;
  SmallVector<Veil> veils = findVeils(scores, product);
  // Searching a bias that differs from head to head would cost more than it is likely to save.
  llvm::erase_if(veils, [&](const Veil &veil) {
    SetVector<Value> own;
    collectSlice(veil.value, scores.getBody(), own);
    llvm::SmallBitVector used = findUsedLoops(scores, own);
    return !used[key] || (used.all() && used.size() > 2 && getOperandOf(scores, veil.value));
  });
  if (veils.empty())
    return {};
  SetVector<Value> slice;
  for (const Veil &veil : veils)
    collectSlice(veil.value, scores.getBody(), slice);

  llvm::SmallBitVector used = findUsedLoops(scores, slice), unused = ~used;
  ImplicitLocOpBuilder b(scores.getLoc(), scores);
  Shape all = getLoopSizes(scores, sizes), loops;
  Loops kept;
  for (unsigned loop : used.set_bits()) {
    loops.push_back(all[loop]);
    kept.push_back(loop);
  }
  auto elements = llvm::filter_to_vector(slice, llvm::IsaPred<BlockArgument>);
  auto inputs = llvm::map_to_vector(elements, [&](Value element) {
    OpOperand *input = getOperandOf(scores, element);
    return Input{input->get(), compressDims(scores.getMatchingIndexingMap(input), unused)};
  });
  // This gives the key's loop its size.
  AffineMap identity = b.getMultiDimIdentityMap(loops.size());
  inputs.push_back({createEmpty(b, b.getLoc(), sizes, loops.back(), b.getI32Type()),
                    identity.getMinorSubMap(1)});
  Value keys =
      getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes.build(b, b.getLoc(), loops.back()));

  auto measure = [&](bool isFromEnd) -> Input {
    auto body = [&](OpBuilder &at, ValueRange x) -> Value {
      ImplicitLocOpBuilder inner(b.getLoc(), at);
      IRMapping mapping;
      mapping.map(elements, x);
      for (Value value : slice) {
        if (auto index = value.getDefiningOp<linalg::IndexOp>())
          mapping.map(value, linalg::IndexOp::create(inner, llvm::find(kept, index.getDim()) -
                                                                kept.begin()));
        else if (Operation *op = value.getDefiningOp())
          inner.clone(*op, mapping);
      }
      Value place = linalg::IndexOp::create(inner, loops.size() - 1);
      Value count =
          isFromEnd ? Value(arith::SubIOp::create(inner, keys, place))
                    : arith::AddIOp::create(inner, place, arith::ConstantIndexOp::create(inner, 1));
      count = arith::IndexCastOp::create(inner, b.getI32Type(), count);
      Value isHidden = emitIsHidden(inner, veils, mapping);
      count = arith::SelectOp::create(inner, isHidden, arith::ConstantIntOp::create(inner, 0, 32),
                                      count);
      return arith::MaxSIOp::create(inner, x.back(), count);
    };
    Value counts =
        createReduction(b, b.getLoc(), sizes, loops, identity.dropResult(loops.size() - 1),
                        b.getI32Type(), inputs, body);
    pruneInputs(getProducer(counts));
    return {counts, AffineMap::getMultiDimMapWithTargets(key + 1, ArrayRef(kept).drop_back(),
                                                         b.getContext())};
  };
  return {measure(/*isFromEnd=*/true), measure(/*isFromEnd=*/false)};
}

} // namespace mlc
