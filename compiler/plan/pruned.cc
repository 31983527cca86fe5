#include "compiler/plan/pruned.h"

#include "compiler/support/sums.h"
#include "compiler/weights/nonzeros.h"
#include "compiler/weights/packer.h"
#include "compiler/weights/pruned.h"

#include <cmath>

using namespace mlir;

namespace mlc {

namespace {

// Of rows in a tile. Their sums and one weight then fit any CPU's registers.
constexpr int64_t maxVectors = 8;
// The estimates are rough, and the dense kernels fuse more.
constexpr double safetyMargin = 1.25;

// A loop, or a multiple of one as in a 1x1 convolution with strides.
bool isScaledLoop(AffineExpr index) {
  if (auto scaled = dyn_cast<AffineBinaryOpExpr>(index))
    return index.getKind() == AffineExprKind::Mul && isa<AffineDimExpr>(scaled.getLHS()) &&
           isa<AffineConstantExpr>(scaled.getRHS());
  return isa<AffineDimExpr>(index);
}

// Estimates in cycles.
struct CostModel {
  double dense(int64_t rows) const {
    constexpr double cyclesPerCachedWeight = 0.1, cyclesPerStreamedWeight = 0.2;
    double multiplying = static_cast<double>(rows) / (machine.multipliesPerCycle * machine.lanes);
    double reading =
        std::ssize(weight.bytes) > machine.l2 ? cyclesPerStreamedWeight : cyclesPerCachedWeight;
    return static_cast<double>(weight.bytes.size()) / floatBytes * std::max(multiplying, reading) /
           denseSpeedup;
  }

  double sparse(const Format &format, int64_t rows) const {
    int64_t whole = rows / format.prunedRows, rest = rows % format.prunedRows;
    double cycles = static_cast<double>(whole) * tile(format, format.prunedRows / format.lanes);
    for (int64_t vectors : getTileWidths(format, knownRows))
      if (rest != 0 && vectors * format.lanes >= rest)
        return cycles + tile(format, vectors);
    return cycles;
  }

  double tile(const Format &format, int64_t width) const {
    auto vectors = static_cast<double>(width), nonzeros = static_cast<double>(weight.nonzeros);
    auto k = static_cast<double>(depth), n = static_cast<double>(columns);
    // A term loads a row of the tile and a weight, and no term is quicker than its chain of sums.
    constexpr double perL1Load = 0.55, perL2Load = 1.1, leastPerTerm = 3.2;
    bool isInL1 = format.prunedDepth * format.prunedRows * floatBytes <= machine.l1;
    double perTerm =
        std::max(isInL1 ? perL1Load * (vectors + 1) : perL2Load * vectors, leastPerTerm);
    // A segment loads and stores its sums, and ends with a branch. A cell with no nonzero has none.
    constexpr double perBranch = 12;
    double cells = n * static_cast<double>(llvm::divideCeilSigned(depth, format.prunedDepth));
    double segments = cells * -std::expm1(-nonzeros / cells), perSegment = perBranch + 2 * vectors;
    // Each panel brings every block into L1 again.
    double refills = isInL1 ? k * n / static_cast<double>(format.panel) : 0;
    // For each vector: by shuffles, or else element by element.
    double transposing = k * (isInputContiguous ? 5 : 2 * machine.lanes) +
                         n * (isOutputContiguous ? 7 : 3 * machine.lanes);
    return nonzeros * perTerm + segments * perSegment + (refills + transposing) * vectors;
  }

  const Machine &machine;
  const Weight &weight;
  // In whole vectors; see Nonzero.
  int64_t depth, columns;
  std::optional<int64_t> knownRows;
  // Whether vectors of the activation's depth and of the result's columns lie side by side.
  bool isInputContiguous, isOutputContiguous;
  double denseSpeedup;
};

Format chooseFormat(const CostModel &cost, int64_t rows, Type element) {
  const Machine &machine = cost.machine;
  // An even number of even panels, so that two threads can share one tile.
  int64_t panels = 2 * llvm::divideCeilSigned(cost.columns, 2 * pruned::maxPanel);
  Format format{.encoding = Encoding::Pruned,
                .element = element,
                .panel =
                    llvm::divideCeilSigned(cost.columns, panels * machine.lanes) * machine.lanes,
                .lanes = machine.lanes};
  Format best;
  double least = INFINITY;
  for (int64_t vectors = std::min(maxVectors, llvm::divideCeilSigned(rows, machine.lanes));
       vectors > 0; --vectors) {
    // A block leaves room in its cache for the sums and for the stream of weights.
    for (int64_t blockBytes : {machine.l1 * 3 / 4, machine.l2 / 2}) {
      format.prunedRows = vectors * machine.lanes;
      int64_t blocks =
          llvm::divideCeilSigned(cost.depth, std::min(blockBytes, pruned::maxBlockBytes) /
                                                 (format.prunedRows * floatBytes));
      format.prunedDepth = llvm::divideCeilSigned(cost.depth, blocks);
      if (double cycles = cost.sparse(format, rows); cycles < least) {
        least = cycles;
        best = format;
      }
    }
  }
  return best;
}

// A column is summed in one accumulator, so a long one is left to the dense kernels.
bool hasLongColumn(const Weight &weight, int64_t columns, int64_t lanes) {
  if (countPoints(weight.depth) <= longestPlainProduct)
    return false;
  std::vector<int64_t> terms(columns);
  return llvm::any_of(findNonzeros(weight, lanes), [&](const Nonzero &nonzero) {
    return ++terms[nonzero.column] > longestPlainProduct;
  });
}

} // namespace

std::optional<PrunedLoops> PrunedLoops::of(const MatrixProduct &layer, AffineMap stored) {
  Loops input = getLoops(layer.left.map()), weight = getLoops(layer.right.map()),
        result = getLoops(stored);
  PrunedLoops loops{.rows = without(result, weight), .depth = without(input, result)};
  loops.columns = without(result, loops.rows);
  if (!llvm::all_of(layer.left.map().getResults(), isScaledLoop) || loops.columns.empty() ||
      loops.depth.empty() || !isPermutationOf(input, loops.rows, loops.depth) ||
      !isPermutationOf(weight, loops.depth, loops.columns))
    return std::nullopt;
  return loops;
}

std::optional<Plan> planPruned(const MatrixProduct &layer, const Rows &rows, double denseSpeedup,
                               const Machine &machine) {
  std::optional<PrunedLoops> loops = PrunedLoops::of(layer, layer.storedMap());
  if (!loops || !layer.isPlain() || !layer.sumType().isF32() || rows.least == 0)
    return std::nullopt;
  Weight weight = viewWeight(layer.right, {}, loops->depth, loops->columns);
  if (!mayBePruned(weight.bytes))
    return std::nullopt;
  weight.nonzeros = countNonzeros(weight.bytes);
  weight.release();
  bool isExact = rows.spread == RowSpread::Exact;
  CostModel cost{.machine = machine,
                 .weight = weight,
                 .depth = countPaddedPoints(weight.depth, machine.lanes),
                 .columns = countPaddedPoints(weight.columns, machine.lanes),
                 .knownRows = isExact ? std::optional(rows.least) : std::nullopt,
                 .isInputContiguous = getLoops(layer.left.map()).back() == loops->depth.back(),
                 .isOutputContiguous = getLoops(layer.storedMap()).back() == loops->columns.back(),
                 .denseSpeedup = denseSpeedup};
  bool isMostlyZeros = 2 * weight.nonzeros * floatBytes <= std::ssize(weight.bytes);
  if (!isMostlyZeros || std::max(cost.depth, cost.columns) > pruned::maxDepth)
    return std::nullopt;

  int64_t usualRows = isExact ? rows.least : nominalSize;
  Format format = chooseFormat(cost, usualRows, layer.sumType());
  auto wins = [&](int64_t count) {
    return cost.sparse(format, count) * safetyMargin <= cost.dense(count);
  };
  Plan plan{.algorithm = Algorithm::Pruned,
            .rows = rows,
            .nonzeros = weight.nonzeros,
            .packing = Packing{.operand = layer.right.operand->getOperandNumber(),

                               .tileRows = static_cast<int>(format.prunedRows),
                               .format = format}};
  // Partial tiles make the sparse kernel lose at some counts and win at smaller ones.
  int64_t mostTried = 4 * nominalSize;
  for (int64_t count = 1; !isExact && count <= mostTried; ++count)
    if (!wins(count))
      plan.breakEvenRows = count + 1;
  if (!wins(usualRows) || plan.breakEvenRows > mostTried - machine.lanes ||
      hasLongColumn(weight, cost.columns, machine.lanes))
    return std::nullopt;
  return plan;
}

SmallVector<int64_t> getTileWidths(const Format &format, std::optional<int64_t> rows) {
  int64_t vectors = format.prunedRows / format.lanes;
  SmallVector<int64_t> widths = {1, llvm::divideCeilSigned(vectors, 2), vectors};
  if (rows)
    widths = {llvm::divideCeilSigned((*rows - 1) % format.prunedRows + 1, format.lanes), vectors};
  widths.erase(llvm::unique(widths), widths.end());
  return widths;
}

} // namespace mlc
