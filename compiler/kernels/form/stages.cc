#include "compiler/kernels/form/stages.h"

#include "compiler/kernels/emit/body.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;

namespace mlc {

bool isKernelOperand(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() && isKernelElement(tensor.getElementType());
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref.isStrided() && isKernelElement(memref.getElementType());
  return isKernelElement(type);
}

// Leaves only what emitBody knows, where that is possible.
static void tidyBody(RewriterBase &rewriter, linalg::GenericOp op) {
  for (Operation &inner : llvm::make_early_inc_range(*op.getBody())) {
    rewriter.setInsertionPoint(&inner);
    if (auto apply = dyn_cast<affine::AffineApplyOp>(inner)) {
      if (auto values = affine::expandAffineMap(rewriter, apply.getLoc(), apply.getMap(),
                                                apply.getMapOperands()))
        rewriter.replaceOp(apply, *values);
    } else if (isa<tensor::DimOp, arith::ConstantOp>(inner) &&
               llvm::none_of(inner.getOperands(),
                             [&](Value value) { return value.getParentBlock() == op.getBody(); })) {
      rewriter.moveOpBefore(&inner, op);
    }
  }
}

static bool isSupported(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || !op->getNumResults() ||
      !llvm::all_of(op->getOperandTypes(), isKernelOperand) || !canVectorize(*op.getBody()))
    return false;
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr expression : map.getResults())
      if (!LinearForm::of(expression, map.getNumDims()))
        return false;
  // Each point of the parallel loops writes one element of each result.
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  return llvm::all_of(op->getResults(), [&](OpResult result) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    return map.isProjectedPermutation() && map.getNumResults() == parallel.size() &&
           llvm::all_of(parallel, [&](unsigned loop) { return map.isFunctionOfDim(loop); });
  });
}

static bool isSupported(tensor::PadOp pad) {
  Value value = pad.getConstantPaddingValue();
  auto isNegative = [](int64_t size) { return ShapedType::isStatic(size) && size < 0; };
  return value && isKernelOperand(pad.getType()) && isKernelOperand(pad.getSourceType()) &&
         pad.getType().getRank() > 0 && llvm::none_of(pad.getStaticLow(), isNegative) &&
         llvm::none_of(pad.getStaticHigh(), isNegative);
}

// Parallel loops follow the axes in `axes` of the first result. Reduction loops follow the first
// input that is no constant, so that it is read in the order of memory.
static void orderLoops(RewriterBase &rewriter, linalg::GenericOp op, ArrayRef<unsigned> axes) {
  AffineMap result = op.getIndexingMapMatchingResult(op->getResult(0));
  auto order =
      llvm::map_to_vector(axes, [&](unsigned axis) { return result.getDimPosition(axis); });
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (matchPattern(input->get(), m_Constant()) || !op.payloadUsesValueFromOperand(input))
      continue;
    ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(input).getResults();
    auto axisOf = [&](unsigned loop) {
      return llvm::find_if(indices, [&](AffineExpr e) { return e.isFunctionOfDim(loop); });
    };
    // The few channels of a picture go inside its windows, whose steps are slow to unroll: the
    // rows of a tile would share loads, and run out of registers to hold them.
    auto rankOf = [&, sizes = getStaticLoopSizes(op)](unsigned loop) {
      const AffineExpr *axis = axisOf(loop);
      bool isFewChannels = axis != indices.end() && isa<AffineDimExpr>(*axis) &&
                           sizeOrNominal(sizes[loop]) <= 4 &&
                           !op.getMatchingIndexingMap(input).isProjectedPermutation();
      return std::tuple(isFewChannels, axis, loop);
    };
    llvm::sort(reduced, [&](unsigned x, unsigned y) { return rankOf(x) < rankOf(y); });
    break;
  }
  llvm::append_range(order, reduced);
  if (llvm::is_sorted(order))
    return;
  (void)linalg::interchangeGenericOp(rewriter, op, order);
  tidyBody(rewriter, op);
}

// The reduction that `op` can run on the accumulators of: the latest, if there are several.
static OpOperand *findAccumulator(linalg::GenericOp op, const DenseSet<Operation *> &supported) {
  OpOperand *best = nullptr;
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto producer = input->get().getDefiningOp<linalg::GenericOp>();
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!producer || !supported.contains(producer) || !producer.getNumReductionLoops() ||
        producer->getNumResults() != 1 || !map.isPermutation())
      continue;
    bool isOnlyUser = llvm::all_of(input->get().getUses(), [&](OpOperand &use) {
      return use.getOwner() == op && op.isDpsInput(&use) && op.getMatchingIndexingMap(&use) == map;
    });
    if (isOnlyUser && (!best || best->get().getDefiningOp()->isBeforeInBlock(producer)))
      best = input;
  }
  return best;
}

SmallVector<Stage> formStages(Block &block) {
  IRRewriter rewriter(block.getParentOp()->getContext());
  SmallVector<Operation *> ops;
  DenseSet<Operation *> supported;
  for (Operation &op : block) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    auto pad = dyn_cast<tensor::PadOp>(op);
    if (generic)
      tidyBody(rewriter, generic);
    if (!(generic && isSupported(generic)) && !(pad && isSupported(pad)))
      continue;
    ops.push_back(&op);
    supported.insert(&op);
    if (!generic)
      continue;
    orderLoops(rewriter, generic, llvm::to_vector(llvm::seq(generic.getNumParallelLoops())));
    OpOperand *accumulator =
        generic.getNumReductionLoops() ? nullptr : findAccumulator(generic, supported);
    if (!accumulator)
      continue;
    auto reduction = accumulator->get().getDefiningOp<linalg::GenericOp>();
    AffineMap toAxes = inversePermutation(generic.getMatchingIndexingMap(accumulator));
    orderLoops(rewriter, reduction,
               llvm::map_to_vector(llvm::seq(toAxes.getNumResults()),
                                   [&](unsigned i) { return toAxes.getDimPosition(i); }));
    reduction->setAttr(fusedAttrName, rewriter.getUnitAttr());
  }
  llvm::erase_if(ops, [](Operation *op) { return op->hasAttr(fusedAttrName); });
  return llvm::map_to_vector(ops, Stage::endingAt);
}

} // namespace mlc
