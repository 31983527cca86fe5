#include "compiler/kernels/form/operands.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/plan/tile_shape.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

int64_t chooseUnpackedPanel(linalg::GenericOp op, const Machine &machine) {
  unsigned column = op.getNumParallelLoops() - 1;
  std::optional<Product> product = Product::match(op, column);
  return static_cast<int64_t>(machine.lanes) *
         chooseTileVectors(machine, product ? countRows(op, product->right) : 1,
                           sizeOrNominal(getStaticLoopSizes(op)[column]));
}

// The last parallel loops, as long as only `right` moves along them.
static SmallVector<unsigned> findColumns(linalg::GenericOp op, OpOperand *right) {
  unsigned first = op.getNumParallelLoops();
  for (std::optional<Product> product;
       first && (product = Product::match(op, first - 1)) && product->right == right;)
    --first;
  return llvm::to_vector(llvm::seq(first, op.getNumParallelLoops()));
}

// The right operand of a product, if its columns are apart or its rows would share cache sets.
static OpOperand *findOperandToStage(linalg::GenericOp op, const Machine &machine) {
  unsigned column = op.getNumParallelLoops() - 1;
  std::optional<Product> product = Product::match(op, column);
  if (!product)
    return nullptr;
  OpOperand *right = product->right;
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  if (nominalCount(llvm::map_to_vector(
          findColumns(op, right), [&](unsigned loop) { return sizes[loop]; })) < machine.lanes / 2)
    return nullptr;
  AffineMap map = op.getMatchingIndexingMap(right);
  if (!map.isProjectedPermutation() || right->get().getDefiningOp<linalg::FillOp>() ||
      matchPattern(right->get(), m_Constant()))
    return nullptr;
  int64_t rows = countRows(op, right);
  if (map.getDimPosition(map.getNumResults() - 1) != column)
    return rows >= 6 ? right : nullptr;
  std::optional<unsigned> depthAxis =
      map.getResultPosition(getAffineDimExpr(op.getNumLoops() - 1, op.getContext()));
  if (!depthAxis || rows < 32)
    return nullptr;
  auto type = cast<ShapedType>(right->get().getType());
  int64_t rowBytes = nominalCount(type.getShape().drop_front(*depthAxis + 1)) *
                     getElementBytes(type.getElementType());
  return rowBytes >= 1024 ? right : nullptr;
}

// Copies `right` so that its loops are its batch, the reduction, and the columns.
static Stage stageOperand(linalg::GenericOp op, OpOperand *right) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  AffineMap map = op.getMatchingIndexingMap(right);
  SmallVector<unsigned> columns = findColumns(op, right);
  SmallVector<unsigned> loops =
      llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
        return !llvm::is_contained(columns, loop) && usesLoop(right, loop);
      });
  llvm::append_range(loops, columns);
  AffineMap staged = AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops, b.getContext());
  AffineMap source = map.compose(inverseAndBroadcastProjectedPermutation(staged));

  // Sizes come from the source's destination where it has one, so that nothing else uses it.
  Value shaped = right->get();
  if (auto producer = shaped.getDefiningOp<linalg::GenericOp>())
    shaped = producer.getOutputs()[cast<OpResult>(shaped).getResultNumber()];
  SmallVector<OpFoldResult> sizes = applyPermutationMap<OpFoldResult>(
      inversePermutation(source), tensor::getMixedSizes(b, b.getLoc(), shaped));
  Value empty = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(shaped));
  auto copy = linalg::GenericOp::create(
      b, empty.getType(), right->get(), empty,
      ArrayRef{source, b.getMultiDimIdentityMap(loops.size())},
      SmallVector<utils::IteratorType>(loops.size(), utils::IteratorType::parallel),
      [](OpBuilder &body, Location loc, ValueRange in) {
        linalg::YieldOp::create(body, loc, in[0]);
      });
  copy->setAttr(stagedAttrName, b.getUnitAttr());

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[right->getOperandNumber()] = staged;
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  right->set(copy.getResult(0));
  return {.elementwise = copy};
}

void planOperands(SmallVectorImpl<Stage> &stages, const Machine &machine,
                  const PackingPolicy &policy) {
  for (linalg::GenericOp op : llvm::map_to_vector(stages, [](Stage s) { return s.reduction; })) {
    if (!op || !op.getNumParallelLoops())
      continue;
    std::optional<Packing> packing;
    for (OpOperand &input : llvm::reverse(op.getInputsMutable()))
      if (!packing)
        packing = choosePacking(op, &input, machine, policy);
    if (packing)
      packing->attach(op);
    else if (OpOperand *right = findOperandToStage(op, machine))
      stages.push_back(stageOperand(op, right));
  }
  llvm::sort(stages, [](Stage x, Stage y) { return x.last()->isBeforeInBlock(y.last()); });
}

} // namespace mlc
