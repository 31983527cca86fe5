#include "compiler/kernels/form/links.h"

#include "compiler/emit/body.h"
#include "compiler/kernels/linear_form.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace mlc {

bool isKernelOperand(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() && isKernelElement(tensor.getElementType());
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref.isStrided() && isKernelElement(memref.getElementType());
  return isKernelElement(type);
}

void tidyBody(linalg::GenericOp op) {
  IRRewriter rewriter(op);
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

bool isTiny(ArrayRef<int64_t> sizes) {
  constexpr int64_t mostPoints = 8;
  return ShapedType::isStaticShape(sizes) && nominalCount(sizes) <= mostPoints;
}

static constexpr const char *oddElements =
    "kernels take no complex numbers, and integers only of 1, 8, 16, 32 and 64 bits";

const char *findObstacle(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || !op->getNumResults())
    return "it works on memrefs";
  if (sparse_tensor::hasAnySparseOperandOrResult(op))
    return "it has a sparse operand or result, and is no product that a sparse kernel takes";
  if (!llvm::all_of(op->getOperandTypes(), isKernelOperand))
    return oddElements;
  if (!canVectorize(*op.getBody()))
    return "its body has control flow, or an operation or a type with no vector form";
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr expression : map.getResults())
      if (!LinearForm::match(expression, map.getNumDims()))
        return "one of its indexing maps divides";
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  bool writesOnce = llvm::all_of(op->getResults(), [&](OpResult result) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    return map.isProjectedPermutation() && isPermutationOf(getLoops(map), parallel, {});
  });
  return writesOnce ? nullptr : "its parallel loops do not write each element of a result once";
}

const char *findObstacle(tensor::PadOp pad) {
  if (!pad.getConstantPaddingValue())
    return "its padding varies from place to place";
  if (!isKernelOperand(pad.getType()) || !isKernelOperand(pad.getSourceType()))
    return oddElements;
  auto isNegative = [](int64_t size) { return ShapedType::isStatic(size) && size < 0; };
  if (llvm::any_of(pad.getStaticLow(), isNegative) || llvm::any_of(pad.getStaticHigh(), isNegative))
    return "its padding is negative";
  return pad.getType().getRank() > 0 ? nullptr : "it has no axis";
}

// Parallel loops follow the axes in `axes` of the first result, and the reduction loops come last.
static void orderLoops(RewriterBase &rewriter, linalg::GenericOp op, ArrayRef<unsigned> axes) {
  AffineMap result = op.getIndexingMapMatchingResult(op->getResult(0));
  auto order =
      llvm::map_to_vector(axes, [&](unsigned axis) { return result.getDimPosition(axis); });
  llvm::append_range(order, orderReductionLoops(op));
  if (llvm::is_sorted(order))
    return;
  (void)linalg::interchangeGenericOp(rewriter, op, order);
  tidyBody(op);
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
    // Winograd's kernel has its loops in one order.
    if (Plan::isWinograd(producer) && !map.isIdentity())
      continue;
    bool isOnlyUser = llvm::all_of(input->get().getUses(), [&](OpOperand &use) {
      return use.getOwner() == op && op.isDpsInput(&use) && op.getMatchingIndexingMap(&use) == map;
    });
    if (isOnlyUser && (!best || best->get().getDefiningOp()->isBeforeInBlock(producer)))
      best = input;
  }
  return best;
}

SmallVector<Link> formLinks(Block &block) {
  IRRewriter rewriter(block.getParentOp()->getContext());
  SmallVector<Operation *> ops;
  DenseSet<Operation *> supported;
  for (Operation &op : block) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    auto pad = dyn_cast<tensor::PadOp>(op);
    if (generic)
      tidyBody(generic);
    if (!(generic && !findObstacle(generic)) && !(pad && !findObstacle(pad)))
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
  return llvm::map_to_vector(ops, Link::endingAt);
}

} // namespace mlc
