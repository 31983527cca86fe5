#include "compiler/plan/crossed.h"

#include "compiler/constants/constants.h"
#include "compiler/plan/tile_shape.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/weights/crossed_packing.h"
#include "compiler/weights/packer.h"

using namespace mlir;

namespace mlc {

bool canCross(const MatrixProduct &layer) {
  Value weight = layer.right.tensor();
  return layer.isPlain() && layer.sumType().isF32() && layer.left.isInMemory() &&
         isStoredConstant(weight) && !layer.columns().empty() &&
         isPermutationOf(getLoops(layer.right.map()), layer.depth(), layer.columns()) &&
         layer.right.map().isProjectedPermutation();
}

// The terms that follow each other in the activation's memory.
static int64_t countContiguousTerms(const MatrixProduct &layer) {
  Loops depth = layer.depth();
  ArrayRef<AffineExpr> indices = layer.left.map().getResults();
  int64_t terms = 1;
  for (auto [loop, index] : llvm::zip(llvm::reverse(depth), llvm::reverse(indices))) {
    if (!index.isFunctionOfDim(loop))
      break;
    terms *= layer.count(loop);
    if (!isa<AffineDimExpr>(index))
      break;
  }
  return terms;
}

bool isWorthCrossing(const MatrixProduct &layer, const Rows &rows, const Machine &machine) {
  // With fewer, memory bounds the product. A deeper row would leave a block too few.
  constexpr int64_t leastRows = 16, mostDepth = 8192;
  // Measured, in cycles.
  constexpr double perStep = 1.08, perResultVector = 2, perPreparedVector = 4, perPreparedRow = 30;
  constexpr double leastGain = 1.05;
  if (!machine.hasFreeAdders || !canCross(layer) || rows.areAtMost(leastRows - 1) ||
      countContiguousTerms(layer) < machine.lanes)
    return false;
  int64_t depth = layer.count(layer.depth()), columns = layer.count(layer.columns()),
          count = layer.count(layer.rows());
  auto vectorsOf = [&](int64_t length) {
    return static_cast<double>(llvm::divideCeilSigned(length, machine.lanes));
  };
  // Threads that split the columns each prepare the rows.
  double preparations = columns < count ? 1 : 2;
  // On a wide machine, the rows come from other cores' caches.
  constexpr double slowdownFromAfar = 3;
  if (machine.isWide())
    preparations = slowdownFromAfar *
                   std::max(1.0, static_cast<double>(machine.cores *
                                                     countRowsOfPiece(machine, count, columns)) /
                                     static_cast<double>(count));
  auto steps = static_cast<double>(CrossedLayout{depth, 0}.steps());
  double crossed = vectorsOf(columns) * (steps * perStep + perResultVector) +
                   preparations * (vectorsOf(depth) * perPreparedVector + perPreparedRow);
  double plain = vectorsOf(columns) * static_cast<double>(depth) / machine.multipliesPerCycle;
  if (depth > mostDepth || crossed * leastGain > plain)
    return false;
  Weight weight = viewWeight(layer.right, {}, layer.depth(), layer.columns());
  bool isEven = isEvenEnoughToCross(weight);
  weight.release();
  return isEven;
}

int64_t maxCrossedBlock(const Machine &machine, const CrossedLayout &layout) {
  // So many pay for bringing a panel in from memory.
  constexpr int64_t leastRows = 64;
  int64_t rows = std::max(machine.l2 / 2 / layout.rowBytes(), leastRows);
  return static_cast<int64_t>(llvm::alignTo(rows, crossedRows));
}

} // namespace mlc
