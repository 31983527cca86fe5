// Makes a global that is appended to grow where it lies.
#include "compiler/prepare/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {

Value skipCasts(Value value) {
  for (tensor::CastOp cast;
       (cast = value.getDefiningOp<tensor::CastOp>()) && cast.getSource().getType().hasRank();)
    value = cast.getSource();
  return value;
}

namespace {

// Where the value of `use` comes from: itself, or what each branch of an `if` yields.
void collectOutcomes(OpOperand &use, SmallVectorImpl<OpOperand *> &outcomes) {
  Value value = skipCasts(use.get());
  auto branches = value.getDefiningOp<scf::IfOp>();
  if (!branches)
    return outcomes.push_back(&use);
  for (scf::YieldOp yield : {branches.thenYield(), branches.elseYield()})
    collectOutcomes(yield->getOpOperand(cast<OpResult>(value).getResultNumber()), outcomes);
}

// Whether an operation that `counts`, and that takes `value`, may run in the same call as `op`.
bool isUsedBeside(Value value, Operation *op, function_ref<bool(Operation *)> counts) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (auto cast = dyn_cast<tensor::CastOp>(user))
      return isUsedBeside(cast, op, counts);
    return counts(user) && !insideMutuallyExclusiveRegions(user, op);
  });
}

class Appender {
public:
  Appender(Value old, int64_t global)
      : old(old), type(cast<RankedTensorType>(old.getType())), global(global) {}

  void run(OpOperand &result) const {
    SmallVector<OpOperand *> outcomes, others;
    collectOutcomes(result, outcomes);
    for (OpOperand *outcome : outcomes)
      if (!tryToAppend(skipCasts(outcome->get()).getDefiningOp<tensor::ConcatOp>()))
        others.push_back(outcome);
    if (others.size() < outcomes.size())
      for (OpOperand *outcome : others)
        tryToOverwrite(*outcome);
  }

private:
  bool tryToAppend(tensor::ConcatOp concat) const {
    if (!concat || skipCasts(concat.getInputs().front()) != old ||
        !type.isDynamicDim(concat.getDim()) || isUsedBeside(old, concat, llvm::IsaPred<GrowOp>))
      return false;
    ImplicitLocOpBuilder b(concat.getLoc(), concat);
    auto axis = static_cast<int64_t>(concat.getDim());
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), old);
    SmallVector<Value> ends = {cast<Value>(sizes[axis])};
    for (Value piece : concat.getInputs().drop_front())
      ends.push_back(
          b.createOrFold<arith::AddIOp>(ends.back(), b.createOrFold<tensor::DimOp>(piece, axis)));
    sizes[axis] = ends.back();

    Value grown = GrowOp::create(b, type, old, decomposeMixedValues(sizes).second, global);
    SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
    for (auto [piece, start] : llvm::zip(concat.getInputs().drop_front(), ends)) {
      offsets[axis] = start;
      grown = insert(b, piece, grown, offsets);
    }
    concat.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(concat.getType(), grown));
    concat.erase();
    return true;
  }

  // A branch that starts afresh, as for a prompt, yields the global's own storage like the others.
  void tryToOverwrite(OpOperand &outcome) const {
    Value fresh = outcome.get();
    auto needsElements = [](Operation *user) { return !isa<tensor::DimOp>(user); };
    if (isUsedBeside(old, outcome.getOwner(), needsElements) ||
        !tensor::preservesStaticInformation(type, fresh.getType()))
      return;
    ImplicitLocOpBuilder b(fresh.getLoc(), outcome.getOwner());
    SmallVector<Value> sizes;
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      if (type.isDynamicDim(dim))
        sizes.push_back(b.createOrFold<tensor::DimOp>(fresh, dim));
    SmallVector<OpFoldResult> origin(type.getRank(), b.getIndexAttr(0));
    Value stored = insert(b, fresh, GrowOp::create(b, type, old, sizes, global), origin);
    outcome.set(b.createOrFold<tensor::CastOp>(fresh.getType(), stored));
  }

  Value insert(ImplicitLocOpBuilder &b, Value piece, Value whole,
               ArrayRef<OpFoldResult> offsets) const {
    SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
    return tensor::InsertSliceOp::create(b, piece, whole, offsets,
                                         tensor::getMixedSizes(b, b.getLoc(), piece), strides);
  }

  Value old;
  RankedTensorType type;
  int64_t global;
};

} // namespace

LogicalResult appendInPlace(func::FuncOp function) {
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    auto global =
        function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), globalAttrName);
    for (BlockArgument old : function.getArguments())
      if (global && function.getArgAttr(old.getArgNumber(), globalAttrName) == global)
        Appender(old, global.getInt()).run(result);
  }
  return success();
}

} // namespace mlc
