// The second part of a plan: how a weight is packed, and the register tile that goes with that.
#include "compiler/constants/constants.h"
#include "compiler/plan/crossed.h"
#include "compiler/plan/numbers.h"
#include "compiler/plan/planner.h"
#include "compiler/plan/tile_shape.h"
#include "compiler/plan/winograd.h"
#include "compiler/quantized/view.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/weights/scan.h"

using namespace mlir;

namespace mlc {

namespace {

// Up to these rows memory bounds a product, so halving its weight nearly doubles its speed. Many
// rows lose a little by it.
constexpr int64_t fewRows = 8;
// Joining two rows for a square instruction takes one of the multipliers' turns, so the tile is
// wide.
constexpr int squareRows = 4;
constexpr int64_t squareVectors = 6;

class PackingChooser {
public:
  PackingChooser(const Product &product, const Factor &weight, const Plan &plan,
                 const Machine &machine)
      : product(product), weight(weight), plan(plan), machine(machine),
        sizes(getStaticLoopSizes(product.op)), parallel(product.op.getNumParallelLoops()) {}

  // Nothing if the factor is no weight, or gains nothing.
  std::optional<Packing> choose() const {
    if (plan.blocks)
      return isWeight(weight.tensor()) ? std::optional(packBlocks(findColumns())) : std::nullopt;
    if (!isStoredConstant(weight.tensor()) || !weight.map().isProjectedPermutation() ||
        !llvm::all_of(llvm::seq<unsigned>(parallel, sizes.size()),
                      [&](unsigned loop) { return weight.uses(loop); }))
      return std::nullopt;
    Loops columns = findColumns();
    bool isFold = prefersFold(machine, count(columns), sizes.back());
    if (count(columns) > 1 && !isFold)
      return packMatrix(columns);
    // In a depthwise convolution, the weight moves along the channels together with the input.
    bool isDepthwise = weight.uses(parallel - 1) && !product.along(parallel - 1);
    if (isFold && !isDepthwise)
      return pack({}, 1);
    for (unsigned loop = parallel; loop-- > 0;) {
      if (!weight.uses(loop) || sizes[loop] < machine.lanes / 2)
        continue;
      if (loop + 2 < parallel || product.along(loop))
        break;
      return pack({loop}, machine.lanes);
    }
    return std::nullopt;
  }

private:
  int64_t count(ArrayRef<unsigned> loops) const {
    return nominalCount(llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; }));
  }

  // The last loops along which only the weight moves. A vector never straddles two of them.
  Loops findColumns() const {
    Loops columns;
    for (unsigned loop = parallel; loop-- > 0;) {
      std::optional<MatrixProduct> matrices = product.along(loop);
      if (!matrices || matrices->right.operand != weight.operand)
        continue;
      if (!columns.empty() && sizes[columns.back()] % machine.lanes != 0) {
        if (count(columns) >= machine.lanes / 2)
          break;
        columns.clear();
      }
      columns.insert(columns.begin(), loop);
    }
    return columns;
  }

  Packing pack(const Loops &columns, int64_t panel) const {
    return {.operand = weight.operand->getOperandNumber(),
            .columns = columns,
            .format = {.element = weight.element(), .panel = panel}};
  }

  Packing packMatrix(const Loops &columns) const {
    MatrixProduct layer =
        expect(product.along(columns.back()), "only a weight moves along its columns");
    if (plan.algorithm == Algorithm::Crossed && canCross(layer) && columns == layer.columns())
      return packCrossed(layer);
    if (plan.algorithm == Algorithm::Winograd)
      return packWinograd(layer, columns);
    const DotInstruction *dot = plan.findDot(machine);

    int64_t rows = layer.count(layer.rows());
    int vectors = chooseTileVectors(machine, rows, count(columns));
    bool isSingleRow = rows == 1;
    // A wide machine shares a single row by its panels.
    if (machine.isWide() && plan.rows.areAtMost(1))
      vectors = count(columns) > machine.lanes ? singleRowVectors : 1;
    else if (isSingleRow)
      vectors = std::min(vectors, singleRowVectors);
    bool takesSquares = dot && dot->isSquare && !isSingleRow;
    if (takesSquares)
      vectors = static_cast<int>(
          std::min(llvm::divideCeilSigned(count(columns), machine.lanes), squareVectors));

    Packing packing = pack(columns, int64_t{vectors} * machine.lanes);
    packing.tileRows = isSingleRow ? 1 : maxTileRows(machine, vectors, dot ? dot->temporaries : 0);
    if (takesSquares)
      packing.tileRows = squareRows;
    Format &format = packing.format;
    if (dot) {
      format.terms = dot->terms;
    } else if (vectors % 2 == 0 && (weight.element().isBF16() || isWorthHalving(fitsBf16))) {
      format.encoding = Encoding::Bf16Pairs;
      format.element = BFloat16Type::get(product.op.getContext());
      format.lanes = machine.lanes;
    } else if (machine.widensF16 && isWorthHalving(fitsF16)) {
      format.element = Float16Type::get(product.op.getContext());
    }
    return packing;
  }

  Packing packWinograd(const MatrixProduct &layer, const Loops &columns) const {
    ConvolutionSize size =
        expect(matchWinograd(layer, machine), "a product planned for Winograd suits it");
    int vectors = chooseWinogradVectors(machine, size, plan.winogradTile);
    Packing packing = pack(columns, int64_t{vectors} * machine.lanes);
    packing.tileRows = maxTileRows(machine, vectors);
    packing.format.encoding = Encoding::Winograd;
    packing.format.winogradTile = plan.winogradTile;
    return packing;
  }

  Packing packCrossed(const MatrixProduct &layer) const {
    Packing packing = pack(layer.columns(), int64_t{crossedVectors} * machine.lanes);
    packing.tileRows = crossedRows;
    packing.format.encoding = Encoding::Crossed;
    packing.format.crossedDepth = count(layer.depth());
    return packing;
  }

  // A tile has two sets of accumulators, for the block and for the total. Where the registers
  // hold only the first, the second waits in memory, which costs little since it is seldom used.
  Packing packBlocks(const Loops &columns) const {
    constexpr int mostRows = 6, temporaries = 2;
    int vectors = count(columns) > machine.lanes ? 2 : 1;
    return {.operand = weight.operand->getOperandNumber(),
            .columns = columns,
            .tileRows = std::min(mostRows, maxTileRows(machine, vectors, temporaries)),
            .format = {.encoding = Encoding::Blocks,
                       .element = IntegerType::get(product.op.getContext(), 32),
                       .panel = int64_t{vectors} * machine.lanes,
                       .blocks = plan.blocks}};
  }

  // Many models were trained in bf16 or f16 and exported in f32, so that halving loses nothing.
  bool isWorthHalving(decltype(fitsBf16) fits) const {
    ArrayRef<char> bytes = getStoredBytes(weight.tensor());
    return weight.element().isF32() && plan.rows.areAtMost(fewRows) &&
           fits(bytes, [bytes] { releaseMappedPages(bytes); });
  }

  const Product &product;
  const Factor &weight;
  const Plan &plan;
  const Machine &machine;
  SmallVector<int64_t> sizes;
  unsigned parallel;
};

// Operations have been fused since the methods were chosen. That can give a reduction a second
// input, and in rare graphs change how a product reads its activation. The direct sum is always
// right.
Plan confirmMethod(const Product &product, const Machine &machine) {
  std::optional<Plan> plan = Plan::of(product.op);
  std::optional<MatrixProduct> layer = product.withWeight(isStoredConstant);
  if (plan && plan->blocks)
    return *plan;
  if (!plan || !layer)
    return {};
  if (const DotInstruction *dot = plan->findDot(machine); dot && !computes(*dot, *layer))
    plan->dot = "";
  if (plan->algorithm == Algorithm::Winograd && !matchWinograd(*layer, machine))
    return {.rows = plan->rows};
  return *plan;
}

} // namespace

void choosePacking(const Product &product, const Machine &machine) {
  Plan plan = confirmMethod(product, machine);
  for (const Factor &factor : llvm::reverse(product.factors))
    if (!plan.packing && product.op.getNumParallelLoops() > 0)
      plan.packing = PackingChooser(product, factor, plan, machine).choose();
  // A dot instruction needs columns to fill its lanes.
  if (!plan.blocks && (!plan.packing || plan.packing->format.terms == 1))
    plan.dot = "";
  if (plan.algorithm == Algorithm::Crossed &&
      plan.packing.value_or(Packing()).format.encoding != Encoding::Crossed)
    plan.algorithm = Algorithm::Direct;
  plan.attach(product.op);
}

} // namespace mlc
