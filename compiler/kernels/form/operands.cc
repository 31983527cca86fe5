#include "compiler/kernels/form/operands.h"

#include "compiler/constants/constants.h"
#include "compiler/plan/planner.h"
#include "compiler/plan/tile_shape.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

int64_t chooseUnpackedPanel(const Link &link, const Machine &machine) {
  std::optional<MatrixProduct> product = link.product();
  int64_t rows = product ? product->count(product->rows()) : 1;
  int64_t columns = sizeOrNominal(cast<ShapedType>(link.result().getType()).getShape().back());
  return int64_t{machine.lanes} * chooseTileVectors(machine, rows, columns);
}

// The last parallel loops, as long as only the right factor moves along them.
static Loops findLastColumns(const MatrixProduct &product) {
  Loops columns = product.columns();
  unsigned end = product.op.getNumParallelLoops(), first = end;
  while (first && llvm::is_contained(columns, first - 1))
    --first;
  return llvm::to_vector<4>(llvm::seq(first, end));
}

// Whether the right factor's columns are apart, or its rows would share cache sets, and enough rows
// of the left one read it to pay for a copy.
static bool isWorthCopying(const MatrixProduct &product, const Machine &machine) {
  constexpr int64_t rowsToTranspose = 6, rowsToCompact = 32, conflictingRowBytes = 1024;
  Value right = product.right.tensor();
  AffineMap map = product.right.map();
  Loops columns = findLastColumns(product);
  if (product.count(columns) < machine.lanes / 2 || !map.isProjectedPermutation() ||
      right.getDefiningOp<linalg::FillOp>() || matchPattern(right, m_Constant()))
    return false;
  int64_t rows = product.count(product.rows());
  if (getLoops(map).back() != columns.back())
    return rows >= rowsToTranspose;
  std::optional<unsigned> depthAxis =
      map.getResultPosition(getAffineDimExpr(map.getNumDims() - 1, map.getContext()));
  if (!depthAxis || rows < rowsToCompact)
    return false;
  auto type = cast<ShapedType>(right.getType());
  return nominalCount(type.getShape().drop_front(*depthAxis + 1)) *
             getElementBytes(type.getElementType()) >=
         conflictingRowBytes;
}

// Copies the right factor so that its loops are its batch, the depth, and the columns.
static Link copyRightFactor(const MatrixProduct &product) {
  linalg::GenericOp op = product.op;
  OpOperand *right = product.right.operand;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  AffineMap map = product.right.map();
  Loops columns = findLastColumns(product), loops = without(getLoops(map), columns);
  llvm::sort(loops);
  llvm::append_range(loops, columns);
  AffineMap copied = AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops, b.getContext());
  AffineMap source = map.compose(inverseAndBroadcastProjectedPermutation(copied));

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
  copy->setAttr(factorCopyAttrName, b.getUnitAttr());

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[right->getOperandNumber()] = copied;
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  right->set(copy.getResult(0));
  return {.elementwise = copy};
}

void planOperands(SmallVectorImpl<Link> &links, const Machine &machine) {
  for (const Link &link : llvm::to_vector(links)) {
    std::optional<Product> product = Product::match(link.reduction);
    if (!product)
      continue;
    choosePacking(*product, machine);
    if (std::optional<MatrixProduct> matrices = link.product();
        matrices && !Packing::of(link.reduction) && isWorthCopying(*matrices, machine))
      links.push_back(copyRightFactor(*matrices));
  }
  llvm::sort(links, [](Link x, Link y) { return x.last()->isBeforeInBlock(y.last()); });
}

} // namespace mlc
