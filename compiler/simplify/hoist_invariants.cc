#include "compiler/simplify/fusion.h"
#include "compiler/simplify/steps.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// What a value in a body is computed from.
struct Dependence {
  llvm::SmallBitVector loops;
  bool isMovable = true;
  bool isConstant = true;
  bool readsTensor = false;
  // Whether it takes more than casts, and whether it takes much more.
  bool computes = false;
  bool isExpensive = false;

  void merge(const Dependence &other) {
    loops |= other.loops;
    isMovable &= other.isMovable;
    isConstant &= other.isConstant;
    readsTensor |= other.readsTensor;
    computes |= other.computes;
    isExpensive |= other.isExpensive;
  }
};

class Hoister {
public:
  explicit Hoister(func::FuncOp function)
      : sizes(function), constants(findConstantTensors(function)) {}

  void run(GenericOp op) {
    if (isContraction(op) || isView(op))
      return;
    hoistScalars(op);
    DenseMap<Value, Dependence> dependences = analyze(op);
    SmallVector<Value> candidates;
    for (Operation &inner : op.getBody()->without_terminator())
      llvm::append_range(candidates, inner.getResults());
    // From the end, so that the largest invariant expression goes, and takes its parts with it.
    bool changed = false;
    for (Value value : llvm::reverse(candidates)) {
      if (isOpTriviallyDead(value.getDefiningOp())) {
        if (value.getDefiningOp()->getNumResults() == 1)
          value.getDefiningOp()->erase();
      } else if (shouldHoist(op, value, dependences[value])) {
        hoist(op, value, dependences[value]);
        value.getDefiningOp()->erase();
        changed = true;
      }
    }
    if (changed)
      pruneInputs(op);
  }

private:
  static void hoistScalars(GenericOp op) {
    for (Operation &inner : llvm::make_early_inc_range(op.getBody()->without_terminator()))
      if (canRunEarly(&inner) && !isa<linalg::IndexOp>(inner) &&
          llvm::none_of(inner.getOperands(),
                        [&](Value value) { return value.getParentBlock() == op.getBody(); }))
        inner.moveBefore(op);
  }

  DenseMap<Value, Dependence> analyze(GenericOp op) {
    DenseMap<Value, Dependence> dependences;
    Dependence none{llvm::SmallBitVector(op.getNumLoops())};
    for (OpOperand &operand : op->getOpOperands()) {
      Dependence own = none;
      AffineMap map = op.getMatchingIndexingMap(&operand);
      own.loops = getUnusedDimsBitVector(map).flip();
      own.isMovable = op.isDpsInput(&operand) && map.isProjectedPermutation();
      own.isConstant = constants.contains(operand.get());
      own.readsTensor = true;
      dependences[op.getMatchingBlockArgument(&operand)] = own;
    }
    for (Operation &inner : op.getBody()->without_terminator()) {
      Dependence own = none;
      own.isMovable = canRunEarly(&inner);
      own.computes = !isa<CastOpInterface, linalg::IndexOp>(inner);
      own.isExpensive = isExpensive(&inner);
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        own.loops.set(index.getDim());
      for (Value operand : inner.getOperands()) {
        if (operand.getParentBlock() == op.getBody())
          own.merge(dependences[operand]);
        else
          own.isConstant &= matchPattern(operand, m_Constant());
      }
      for (Value result : inner.getResults())
        dependences[result] = own;
    }
    return dependences;
  }

  bool shouldHoist(GenericOp op, Value value, const Dependence &dependence) {
    if (!dependence.isMovable || value.getType().isIndex())
      return false;
    bool isFoldable = dependence.isConstant && dependence.readsTensor && dependence.computes &&
                      !constants.contains(op.getResult(0));
    // If the whole body is invariant, what remains is a broadcast, which costs nothing.
    bool isWholeBody = isElementwise(op) && value == getYielded(op);
    return isFoldable || (!dependence.loops.all() && (dependence.isExpensive || isWholeBody));
  }

  void hoist(GenericOp op, Value value, const Dependence &dependence) {
    MLIRContext *context = op.getContext();
    // The new loops keep the order that they have in the result.
    SetVector<unsigned> loops;
    for (AffineExpr expr : op.getIndexingMapsArray().back().getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(expr); loop && dependence.loops[loop.getPosition()])
        loops.insert(loop.getPosition());
    loops.insert_range(dependence.loops.set_bits());
    AffineMap read =
        AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops.getArrayRef(), context);
    AffineMap oldLoops = inverseAndBroadcastProjectedPermutation(read);

    SetVector<Operation *> slice;
    BackwardSliceOptions options(
        [&](Operation *inner) { return inner->getBlock() == op.getBody(); });
    options.inclusive = options.omitBlockArguments = true;
    (void)getBackwardSlice(value, &slice, options);
    SetVector<Value> elements;
    SmallVector<Input> inputs;
    for (Operation *inner : slice)
      for (Value operand : inner->getOperands())
        if (OpOperand *input = getOperandOf(op, operand); input && elements.insert(operand))
          inputs.push_back({input->get(), op.getMatchingIndexingMap(input).compose(oldLoops)});

    OpBuilder builder(op);
    Shape loopSizes = getLoopSizes(op, sizes);
    Shape shape = llvm::map_to_vector(loops, [&](unsigned loop) { return loopSizes[loop]; });
    GenericOp invariant = createElementwise(
        builder, value.getLoc(), sizes, shape, value.getType(), inputs,
        [&](OpBuilder &body, ValueRange arguments) {
          IRMapping mapping;
          mapping.map(elements.getArrayRef(), arguments);
          for (Operation *inner : slice)
            if (auto index = dyn_cast<linalg::IndexOp>(body.clone(*inner, mapping)))
              index.setDim(oldLoops.getDimPosition(index.getDim()));
          return mapping.lookup(value);
        });
    if (dependence.isConstant)
      constants.insert(invariant.getResult(0));
    value.replaceAllUsesWith(addInput(op, invariant.getResult(0), read));
    run(invariant);
  }

  Sizes sizes;
  DenseSet<Value> constants;
};

} // namespace

void hoistInvariants(func::FuncOp function) {
  Hoister hoister(function);
  for (GenericOp op : collectGenerics(function)) {
    foldViewsInto(op, /*intoWindows=*/false);
    hoister.run(op);
  }
  eraseDeadOps(function);
}

} // namespace mlc
