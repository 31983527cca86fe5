#include "compiler/constants/constants.h"
#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/slices.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Cuts `input` down to what `map` reads, where a loop or a constant alone now indexes a dimension
// that may be larger.
void trimInput(GenericOp op, OpOperand &input, AffineMap &map, ArrayRef<Size> loops, Sizes &sizes) {
  OpBuilder builder(op);
  SliceRanges whole = getWholeRanges(sizes.shapeOf(input.get())), read = whole;
  SmallVector<AffineExpr> exprs(map.getResults());
  for (auto [dim, old] : llvm::enumerate(op.getMatchingIndexingMap(&input).getResults())) {
    if (isa<AffineDimExpr>(old))
      continue;
    if (auto loop = dyn_cast<AffineDimExpr>(exprs[dim])) {
      read[dim].extent = loops[loop.getPosition()];
    } else if (auto constant = dyn_cast<AffineConstantExpr>(exprs[dim])) {
      read[dim] = {.offset = {constant.getValue()}, .extent = {1}};
      exprs[dim] = builder.getAffineConstantExpr(0);
    }
  }
  if (read == whole)
    return;
  input.set(cut(builder, op.getLoc(), sizes, input.get(), read));
  map = AffineMap::get(map.getNumDims(), 0, exprs, op.getContext());
}

// Takes loops of size 1 out of windows, so that a 1x1 convolution is a matrix product.
void dropUnitLoops(GenericOp op, Sizes &sizes) {
  Shape loops = getLoopSizes(op, sizes);
  DenseMap<AffineExpr, AffineExpr> zeros;
  for (auto [loop, size] : llvm::enumerate(loops))
    if (size.is(1))
      zeros[getAffineDimExpr(loop, op.getContext())] = getAffineConstantExpr(0, op.getContext());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap &map = maps[input->getOperandNumber()];
    if (map.isProjectedPermutation())
      continue;
    auto exprs = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      return isa<AffineDimExpr>(expr) ? expr : expr.replace(zeros);
    });
    map = AffineMap::get(map.getNumDims(), 0, exprs, op.getContext());
    trimInput(op, *input, map, loops, sizes);
  }
  setIndexingMaps(op, maps);
}

bool isFiniteConstant(Value tensor) {
  std::optional<ConstantData> data = getConstantData(stripReshapes(tensor));
  if (!data || !getElementTypeOrSelf(tensor).isF32())
    return false;
  for (size_t offset = 0; offset < data->bytes.size(); offset += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, data->bytes.data() + offset, sizeof(float));
    if (!std::isfinite(value))
      return false;
  }
  return true;
}

void keepRange(OpOperand &operand, unsigned dim, int64_t offset, int64_t extent, Sizes &sizes) {
  OpBuilder builder(operand.getOwner());
  SliceRanges ranges = getWholeRanges(sizes.shapeOf(operand.get()));
  ranges[dim] = {{offset}, {extent}};
  operand.set(cut(builder, operand.getOwner()->getLoc(), sizes, operand.get(), ranges));
}

// Where a convolution has one output along an axis, some taps may see nothing but padding.
void dropPaddedTaps(GenericOp op, OpOperand &image, tensor::PadOp pad, Sizes &sizes) {
  OpOperand &weights = *op.getDpsInputOperand(1 - image.getOperandNumber());
  AffineMap map = op.getMatchingIndexingMap(&image),
            weightMap = op.getMatchingIndexingMap(&weights);
  Value original = weights.get(), padding = pad.getConstantPaddingValue();
  if (!padding || !matchPattern(padding, m_AnyZeroFloat()) || !weightMap.isProjectedPermutation() ||
      op.getBody()->getOperations().size() != 3)
    return;
  for (auto [dim, tap] : llvm::enumerate(map.getResults())) {
    std::optional<unsigned> weightDim = weightMap.getResultPosition(tap);
    int64_t low = pad.getStaticLow()[dim], real = pad.getSourceType().getDimSize(dim);
    int64_t taps = op.getShape(&image)[dim];
    if (!weightDim || low < 0 || real <= 0 || taps <= low || (low == 0 && taps <= real))
      continue;
    unsigned loop = weightMap.getDimPosition(*weightDim);
    auto usesLoop = [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); };
    if (op.getIndexingMapsArray().back().isFunctionOfDim(loop) ||
        llvm::count_if(map.getResults(), usesLoop) != 1 || !isFiniteConstant(original))
      continue;
    keepRange(image, dim, low, std::min(real, taps - low), sizes);
    keepRange(weights, *weightDim, low, std::min(real, taps - low), sizes);
  }
}

} // namespace

void simplifyWindows(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function)) {
    if (!hasPlainLoops(op))
      continue;
    auto pads = llvm::map_to_vector(
        op.getInputs(), [](Value input) { return input.getDefiningOp<tensor::PadOp>(); });
    dropUnitLoops(op, sizes);
    for (auto [input, pad] : llvm::zip_equal(op.getDpsInputOperands(), pads))
      if (pad && isContraction(op))
        dropPaddedTaps(op, *input, pad, sizes);
  }
  foldSlices(function);
}

} // namespace mlc
