#include "compiler/kernels/generate/nest_plan.h"

#include "compiler/constants/constants.h"
#include "compiler/plan/tile_shape.h"
#include "compiler/support/invariant.h"
#include "compiler/support/sums.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {

bool isLong(Block *body) {
  constexpr int64_t mostInstructions = 8;
  return body && estimateCost(*body) > mostInstructions;
}

namespace {

// The rows that meet a panel while it is cached. A few register tiles pay for bringing it in from
// L2, and it takes some twenty to pay for memory.
constexpr int64_t leastBlockRows = 24, leastStreamingBlockRows = 132;
// Between depth blocks, the accumulators of this many rows wait on the stack.
constexpr int64_t mostWaitingRows = 256;

class NestPlanner {
public:
  NestPlanner(const Nest &nest, const Machine &machine) : nest(nest), machine(machine) {
    for (unsigned loop = 0; loop < nest.sizes.size(); ++loop)
      if (!nest.sizes[loop].is(1))
        (loop < nest.parallelLoops ? parallel : reduced).push_back(loop);
    depthSize = std::max<int64_t>(estimate(reduced), 1);
  }

  NestPlan run() {
    chooseColumns();
    llvm::erase_if(parallel, [&](unsigned i) { return llvm::is_contained(plan.columns, i); });
    llvm::erase_if(reduced, [&](unsigned i) { return llvm::is_contained(plan.columns, i); });
    if (!nest.reduction)
      planMap();
    else if (!plan.columns.empty() && plan.columns.back() >= nest.parallelLoops)
      planFold();
    else if (std::optional<Sides> sides = findSides())
      planProduct(*sides);
    else
      planStencil();
    planDepth();
    planSumBlocks();
    plan.batch = llvm::filter_to_vector<4>(
        parallel, [&](unsigned loop) { return !llvm::is_contained(plan.rows, loop); });
    return plan;
  }

private:
  int64_t estimate(const Axis &axis) const {
    uint64_t count = 1;
    for (unsigned loop : axis)
      count = llvm::SaturatingMultiply<uint64_t>(count, nest.sizes[loop].estimate());
    return static_cast<int64_t>(std::min<uint64_t>(count, uint64_t{1} << 40));
  }
  const Index &stride(unsigned access, unsigned loop) const {
    return nest.accesses[access].strides[loop];
  }
  int64_t elementBytes(unsigned access) const {
    return getElementBytes(nest.accesses[access].element);
  }
  int64_t bytesAlongDepth(unsigned access) const {
    return depthSize * (nest.hasRecords() ? nest.accesses[access].strides.back().constant()
                                          : elementBytes(access));
  }
  bool isContiguous(unsigned access, unsigned loop) const {
    return stride(access, loop).is(elementBytes(access));
  }
  bool isLinear(const Axis &axis) const {
    return llvm::all_of(llvm::seq<unsigned>(nest.accesses.size()),
                        [&](unsigned access) { return nest.isLinear(access, axis); });
  }
  bool isVector(unsigned access) const {
    return nest.isPacked(access) ||
           (!plan.columns.empty() && !stride(access, plan.columns.back()).is(0));
  }
  int64_t columnVectors() const {
    return std::max<int64_t>(llvm::divideCeilSigned(estimate(plan.columns), plan.lanes), 1);
  }
  int vectorsUpTo(int most) const {
    return static_cast<int>(std::min<int64_t>(most, columnVectors()));
  }

  // `loop` and those of `among` that continue it in every access.
  Axis coalesce(unsigned loop, const Axis &among) const {
    Axis axis = {loop};
    for (bool grew = !nest.bodyReadsIndex(loop); grew;) {
      grew = false;
      for (unsigned outer : llvm::reverse(among)) {
        if (llvm::is_contained(axis, outer) || nest.bodyReadsIndex(outer) ||
            !isLinear({outer, axis.front()}))
          continue;
        axis.insert(axis.begin(), outer);
        grew = true;
      }
    }
    return axis;
  }

  // The short loop that fills the gaps between the lanes of a map's output along `column`.
  std::optional<unsigned> findInterleaved(unsigned column) const {
    if (nest.reduction || nest.outputs.size() != 1)
      return std::nullopt;
    unsigned output = nest.outputs[0];
    int64_t gap = getSmallGap(stride(output, column), nest.accesses[output].element);
    for (unsigned loop : parallel)
      if (gap && nest.sizes[loop].is(gap) && isContiguous(output, loop))
        return loop;
    return std::nullopt;
  }

  // Instructions for each point of the nest, with vectors along `axis`. An access takes one if its
  // lanes are together, four if shuffles bring them together, and else two for each lane. A fold
  // takes eight to combine its lanes.
  double columnCost(const Axis &axis, int lanes) const {
    unsigned loop = axis.back();
    bool isFold = loop >= nest.parallelLoops;
    auto size = static_cast<double>(std::max<int64_t>(estimate(axis), 1));
    double useful = size / std::ceil(size / lanes), perTerm = 0, perResult = 0;
    SmallVector<unsigned> summed = nest.reductionAccesses();
    for (unsigned access = 0; access < nest.accesses.size(); ++access) {
      double cost = stride(access, loop).is(0) || isContiguous(access, loop) ? 1 : 2 * useful;
      bool isOutput = llvm::is_contained(nest.outputs, access);
      if (isOutput ? findInterleaved(loop).has_value()
                   : useful > lanes / 2.0 &&
                         getSmallGap(stride(access, loop), nest.accesses[access].element))
        cost = 4;
      // Scattered stores cost more than scattered loads.
      cost *= isOutput ? 1.5 : 1;
      (llvm::is_contained(summed, access) ? perTerm : perResult) += cost;
    }
    perTerm += nest.reduction ? static_cast<double>(estimateCost(*nest.reduction)) : 0;
    perResult += nest.epilogue ? static_cast<double>(estimateCost(*nest.epilogue)) : 0;
    perResult = isFold ? perResult + 8 : perResult / useful;
    // Of two equal choices the later loop, which is nearer in memory.
    return (perTerm / useful + perResult / static_cast<double>(depthSize)) * (1 - 1e-3 * loop);
  }

  void chooseColumns() {
    plan.lanes = machine.lanes;
    if (nest.panels) {
      plan.columns = nest.panels->columns;
      return;
    }
    Axis candidates = parallel;
    if (nest.getCombiner())
      llvm::append_range(candidates, reduced);
    if (llvm::any_of(nest.outputs, [&](unsigned output) { return elementBytes(output) == 8; }))
      plan.lanes /= 2;
    double least = INFINITY;
    for (unsigned loop : candidates) {
      Axis axis = coalesce(loop, loop < nest.parallelLoops ? parallel : reduced);
      if (double cost = columnCost(axis, plan.lanes); cost < least)
        least = cost, plan.columns = axis;
    }
    if (plan.columns.empty())
      plan.lanes = 1;
  }

  void planMap() {
    if (std::optional<unsigned> loop =
            plan.lanes > 1 ? findInterleaved(plan.columns.back()) : std::nullopt) {
      plan.kind = NestPlan::Interleave;
      plan.rows = {*loop};
      plan.tileRows = static_cast<int>(nest.sizes[*loop].constant());
      return;
    }
    plan.tileVectors = vectorsUpTo(isLong(nest.epilogue) ? 1 : 2);
    // A transposed tile repeats the body for each of its rows.
    constexpr int64_t longestTransposed = 40;
    if (nest.epilogue && estimateCost(*nest.epilogue) > longestTransposed)
      return;
    for (const Source &input : nest.epilogueInputs) {
      if (input.kind != Source::Memory || !isVector(input.access) ||
          isContiguous(input.access, plan.columns.back()) || elementBytes(input.access) != 4)
        continue;
      for (unsigned loop : parallel) {
        Axis rows = coalesce(loop, parallel);
        if (!isContiguous(input.access, loop) || estimate(rows) < plan.lanes || plan.lanes < 4)
          continue;
        plan.kind = NestPlan::Transpose;
        plan.rows = rows;
        plan.tileRows = plan.lanes;
        plan.tileVectors = 1;
        return;
      }
    }
  }

  void planFold() {
    plan.kind = NestPlan::Fold;
    // Rows give independent chains of additions, and share an operand that is the same for all.
    if (!parallel.empty()) {
      plan.rows = coalesce(parallel.back(), parallel);
      plan.tileRows = isLong(nest.reduction) ? 1 : 4;
    }
    plan.tileVectors = vectorsUpTo(plan.tileRows > 1 ? 2 : 4);
  }

  // The accesses of a product's factors: one is broadcast, and the other is read in vectors.
  struct Sides {
    unsigned left, right;
  };

  std::optional<Sides> findSides() const {
    if (nest.factors.size() != 2 || isLong(nest.reduction))
      return std::nullopt;
    Sides sides{nest.factors[0], nest.factors[1]};
    if (isVector(sides.left))
      std::swap(sides.left, sides.right);
    return !isVector(sides.left) && isVector(sides.right) ? std::optional(sides) : std::nullopt;
  }

  // The independent sums that keep the multipliers busy.
  int busyAccumulators() const { return machine.multipliesPerCycle * machine.multiplyLatency; }

  // Streams must leave each core a tile, and one fewer may let the cores share evenly.
  int chooseStreams(int panelVectors, int64_t panels) const {
    int most = std::max(busyAccumulators() / panelVectors, 1);
    if (machine.isWide() && nest.isWhole)
      most = static_cast<int>(std::clamp<int64_t>(panels / machine.cores, 1, most));
    auto isEven = [&](int64_t streams) { return panels % (machine.cores * streams) == 0; };
    return most > 2 && !isEven(most) && isEven(most - 1) ? most - 1 : most;
  }

  // A packed weight comes with its tile. Only now are the rows and the columns of any other known.
  void chooseProductTile() {
    if (!nest.panels) {
      plan.tileVectors = chooseTileVectors(machine, estimate(plan.rows), estimate(plan.columns));
      plan.tileRows = maxTileRows(machine, plan.tileVectors);
      return;
    }
    int64_t panel = nest.panels->format.panel;
    plan.tileVectors = static_cast<int>(panel / plan.lanes);
    if (!plan.rows.empty()) {
      plan.tileRows =
          nest.panels->tileRows ? nest.panels->tileRows : maxTileRows(machine, plan.tileVectors);
      return;
    }
    plan.streams = chooseStreams(plan.tileVectors, estimate(plan.columns) / panel);
    plan.tileVectors *= plan.streams;
  }

  void planProduct(Sides sides) {
    plan.kind = NestPlan::Product;
    auto [left, right] = sides;
    int64_t columnBytes = nest.panels && nest.hasRecords()
                              ? bytesAlongDepth(right) / nest.panels->format.panel
                              : bytesAlongDepth(right);
    bool rightStaysCached = columnBytes * estimate(plan.columns) <= machine.l2 / 2;

    // A row of a tile may sit anywhere, at the price of a division to find it.
    for (unsigned loop : llvm::reverse(parallel)) {
      if (!stride(right, loop).is(0))
        continue;
      Axis longer = plan.rows;
      longer.insert(longer.begin(), loop);
      Index rows = nest.size(plan.rows);
      if (!rows.isConstant() || rows.constant() < leastBlockRows || !rightStaysCached ||
          isLinear(longer))
        plan.rows = longer;
    }
    chooseProductTile();

    // The rows of a block get what the right factor leaves of the cache.
    int64_t rowBytes = bytesAlongDepth(left);
    plan.blockRows = rightStaysCached
                         ? std::max<int64_t>(machine.l2 / 8 / rowBytes, leastBlockRows)
                         : std::max<int64_t>(machine.l2 / 2 / rowBytes, leastStreamingBlockRows);
    if (nest.crossing)
      plan.blockRows = rightStaysCached && nest.crossing->repeats.is(0)
                           ? std::min(plan.blockRows, nest.crossing->mostRows)
                           : nest.crossing->mostRows;
    if (machine.isWide() && nest.isWhole)
      plan.blockRows = std::min(plan.blockRows,
                                countRowsOfPiece(machine, std::max<int64_t>(estimate(plan.rows), 1),
                                                 estimate(plan.columns)));
    panelBytes = columnBytes * plan.tileVectors * plan.lanes;
  }

  void planStencil() {
    plan.kind = NestPlan::Stencil;
    auto results = static_cast<int>(nest.initials.size());
    if (nest.panels)
      plan.tileVectors = static_cast<int>(nest.panels->format.panel / plan.lanes);
    if (parallel.empty() || isLong(nest.reduction)) {
      if (!nest.panels)
        plan.tileVectors =
            vectorsUpTo(isLong(nest.reduction) ? 1 : std::max(busyAccumulators() / results, 1));
      return;
    }
    // Half of the registers hold the inputs that neighbouring rows share.
    plan.rows = {parallel.back()};
    plan.tileRows = std::max((machine.registers / 2 - 1) / results / plan.tileVectors, 1);
  }

  // A divisor of `terms` that spreads the loop's own instructions over about 48 multiplications.
  int chooseUnroll(int64_t terms) const {
    // A filter's row, or a picture's channels, are unrolled whole.
    if (terms <= (plan.kind == NestPlan::Product ? 4 : 7))
      return static_cast<int>(std::max<int64_t>(terms, 1));
    if (plan.kind != NestPlan::Product)
      return 1;
    // Casts need temporaries, which four terms would push out of the registers.
    bool isPlain = estimateCost(*nest.reduction) <= 2 &&
                   (!nest.panels || nest.panels->format.element == nest.panels->loadedAs);
    // A single row that reads several lines for each term is 3% slower with four.
    bool isSmall = plan.rows.empty() ? plan.tileVectors * plan.lanes <= 64
                                     : plan.tileRows * plan.tileVectors <= 12;
    if (isPlain && isSmall && terms % 4 == 0 && terms >= 64)
      return 4;
    return terms % 2 == 0 ? 2 : terms % 3 == 0 ? 3 : 1;
  }

  // An iteration takes as many steps as one vector of a row holds.
  void planLoadsByLane(int64_t steps) {
    unsigned left = expect(findSides(), "a product has two sides").left;
    int64_t stepBytes = elementBytes(left) * nest.termsAtOnce();
    if (stepBytes != floatBytes || steps % plan.lanes != 0 ||
        !isContiguous(left, plan.depth.back().back()))
      return;
    plan.byLane = left;
    plan.unroll = plan.lanes;
  }

  void planDepth() {
    for (unsigned loop : reduced) {
      if (plan.depth.empty() || !isLinear({plan.depth.back().back(), loop}))
        plan.depth.emplace_back();
      plan.depth.back().push_back(loop);
    }
    if (plan.depth.empty() || plan.kind == NestPlan::Fold || isLong(nest.reduction) ||
        nest.hasBlocks())
      return;
    Index terms = nest.size(plan.depth.back()) / nest.termsAtOnce();
    if (terms.isConstant() && !nest.crossing)
      plan.unroll = chooseUnroll(terms.constant());
    if (terms.isConstant() && plan.kind == NestPlan::Product && machine.multipliesByLane)
      planLoadsByLane(terms.constant());

    if (plan.kind == NestPlan::Product && nest.panels && estimate(plan.rows) > plan.tileRows)
      planDepthBlocks();
  }

  // Cuts a panel that outgrows the cache into equal parts, if a divisor is near.
  void planDepthBlocks() {
    // The part in use and the one being prefetched share the cache with the rows.
    int64_t wanted = llvm::divideCeilSigned(panelBytes, machine.l2 / 4);
    int64_t length = estimate(plan.depth.front());
    if (plan.depth.size() == 1)
      length /= nest.termsAtOnce() * plan.unroll;
    for (int64_t blocks = wanted; wanted > 1 && blocks <= std::min(4 * wanted, length); ++blocks) {
      if (length % blocks == 0) {
        plan.depthBlocks = blocks;
        plan.blockRows = std::min<int64_t>(plan.blockRows, mostWaitingRows);
        break;
      }
    }
  }

  // The blocks depend on the sum's sizes alone, so that its bits do not depend on the rows.
  void planSumBlocks() {
    if (nest.sums.empty() || nest.hasBlocks())
      return;
    SmallVector<Index> lengths =
        llvm::map_to_vector(plan.depth, [&](const Axis &axis) { return nest.size(axis); });
    if (plan.kind == NestPlan::Fold)
      lengths.push_back(ceilDiv(nest.size(plan.columns), int64_t{plan.tileVectors} * plan.lanes));
    bool isProduct = plan.kind == NestPlan::Product;
    int64_t block = isProduct ? productBlock : sumBlock;
    int64_t longest = isProduct ? longestPlainProduct : block;
    // Each crossed step rounds, even where the terms are zeros, so there are fewer in one block.
    if (nest.crossing) {
      block /= CrossedLayout::termsPerStep;
      longest = block * 3 / 2;
    }
    if (Index terms = product(lengths); terms.isConstant() && terms.constant() <= longest)
      return;
    // The innermost axes that fit a block stay whole.
    size_t level = lengths.size() - 1;
    for (; level && lengths[level].isConstant() && lengths[level].constant() <= block; --level)
      block /= std::max<int64_t>(lengths[level].constant(), 1);
    plan.sumBlocks = {level, block};
  }

  const Nest &nest;
  const Machine &machine;
  NestPlan plan;
  // The loops that are left to place.
  Axis parallel, reduced;
  int64_t depthSize;
  int64_t panelBytes = 0;
};

} // namespace

NestPlan planNest(const Nest &nest, const Machine &machine) {
  return NestPlanner(nest, machine).run();
}

std::string NestPlan::describe() const {
  constexpr std::array names = {"map", "transpose", "interleave", "product", "stencil", "fold"};
  return llvm::formatv("{0} {1}x{2}", names[kind], tileRows, tileVectors * lanes);
}

Index Tiling::startOf(const Index &number) const {
  if (even)
    return number * even->size + (even->longer.is(0) ? 0 : min(number, even->longer));
  Index start;
  for (const TileRun &run : runs)
    start = start + clamp(number - run.first, 0, run.count) * run.size;
  return start;
}

static Tiling twoRuns(const Index &count, int size, const Index &restCount, int restSize,
                      bool isPartial, bool restIsPartial) {
  Tiling tiling;
  if (!count.is(0))
    tiling.runs.push_back({0, count, 0, size, isPartial});
  if (!restCount.is(0))
    tiling.runs.push_back({count, restCount, count * size, restSize, restIsPartial});
  return tiling;
}

Tiling tileRows(const Nest &nest, const NestPlan &plan) {
  Index rows = nest.size(plan.rows);
  int most = plan.tileRows;
  if (most == 1 || plan.kind == NestPlan::Transpose ||
      (!rows.isConstant() && plan.kind != NestPlan::Product))
    return twoRuns(rows / most, most, rows % most, 1, false, false);

  // Near-equal tiles keep enough accumulators in flight, where a short last one would not.
  Index tiles = ceilDiv(rows, most);
  if (nest.crossing)
    return {.runs = {{0, tiles, 0, most}}, .even = {{rows / tiles, rows % tiles}}};
  // A square instruction does half the work on a row that has no partner.
  if (rows.isConstant() && nest.hasSquareDot()) {
    auto rest = static_cast<int>(rows.constant() % most);
    return twoRuns(rows / most, most, rest ? 1 : 0, rest, false, false);
  }
  if (rows.isConstant()) {
    auto tall = static_cast<int>(ceilDiv(rows, tiles).constant());
    Index shorter = tiles * tall - rows;
    return twoRuns(tiles - shorter, tall, shorter, tall - 1, false, false);
  }
  if (nest.panels && nest.panels->hasCountlessRows)
    return twoRuns(tiles, most, 0, 0, true, true);
  int small = most * 2 / 3;
  Index shorter = min(tiles, (tiles * most - rows) / (most - small));
  return twoRuns(tiles - shorter, most, shorter, small, true, true);
}

Tiling tileColumns(const Nest &nest, const NestPlan &plan) {
  Index columns = nest.size(plan.columns);
  int width = plan.tileVectors * plan.lanes;
  Index whole = columns / width, rest = columns % width;
  if (!rest.isConstant())
    return twoRuns(whole, width, ceilDiv(rest, plan.lanes), plan.lanes, false,
                   !(columns % plan.lanes).is(0));
  auto restWidth = static_cast<int>(roundUp(rest, plan.lanes).constant());
  return twoRuns(whole, width, rest.is(0) ? 0 : 1, restWidth, false, !rest.is(restWidth));
}

} // namespace mlc
