#include "compiler/kernels/generate/traversal.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/generate/crossed_rows.h"
#include "compiler/kernels/generate/tile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {
namespace {

class Traversal {
public:
  Traversal(KernelBuilder &b, const Nest &nest, const NestPlan &plan, const Index &pieces)
      : b(b), nest(nest), plan(plan), pieces(pieces), rows(tileRows(nest, plan)) {
    if (plan.kind == NestPlan::Fold)
      columns.runs = {{0, 1, 0, plan.lanes}};
    else
      columns = tileColumns(nest, plan);
  }

  void run(const Index &piece) {
    Index tiles = rows.count() * columns.count(), batches = nest.size(plan.batch);
    forEachRun(share(batches * tiles, piece, pieces), batches, tiles,
               [&](Index batch, Range range) {
                 Tile tile{.batch = batch};
                 starts.clear();
                 for (auto [i, access] : llvm::enumerate(nest.accesses))
                   starts.push_back(b.advance(access.base, nest.offset(i, plan.batch, batch)));
                 if (plan.kind == NestPlan::Product)
                   walkBlocks(tile, range);
                 else
                   walkRows(tile, range);
               });
  }

private:
  // A single piece takes every run whole, which keeps its bounds static.
  void forEachRun(const Range &range, const Index &height, const Index &width,
                  function_ref<void(Index, Range)> body) {
    if (pieces.is(1))
      b.loop({0, height}, [&](const Index &row) { body(row, {0, width}); });
    else if (height.is(1))
      body(0, range);
    else
      b.forEachRun(range, width, body);
  }

  using TileBody = function_ref<void(const TileRun &run, Index number, Index position)>;

  void forEachTile(const Tiling &tiling, const Range &range, TileBody body) {
    for (const TileRun &run : tiling.runs) {
      Index last = run.first + run.count;
      bool isWhole = range.begin.is(0) && range.end == tiling.count();
      Range own = range;
      if (isWhole || &run != tiling.runs.begin())
        own.begin = isWhole ? run.first : max(range.begin, run.first);
      if (isWhole || &run != &tiling.runs.back())
        own.end = isWhole ? last : min(range.end, last);
      auto emit = [&](const Index &i) { body(run, run.first + i, run.start + i * run.size); };
      if (run.count.is(1))
        b.when(b.less(own.begin, own.end), [&] { emit(0); });
      else
        b.loop({own.begin - run.first, isWhole ? run.count : own.end - run.first}, emit);
    }
  }

  void forEachRowTile(Tile tile, const Range &range, function_ref<void(Tile &, Index)> body) {
    forEachTile(rows, range, [&](const TileRun &run, const Index &number, const Index &position) {
      tile.row = position;
      tile.height = run.size;
      if (rows.even) {
        tile.row = rows.startOf(number);
        tile.height = rows.startOf(number + 1) - tile.row;
      }
      tile.rows = run.size;
      tile.rowsArePartial = run.isPartial;
      body(tile, number);
    });
  }

  void forEachColumnTile(Tile tile, const Range &range, function_ref<void(Tile &)> body) {
    forEachTile(columns, range,
                [&](const TileRun &run, const Index &number, const Index &position) {
                  bool isSpread = plan.streams > 1 && run.size == plan.tileVectors * plan.lanes &&
                                  !run.isPartial;
                  tile.column = isSpread ? number * nest.panels->format.panel : position;
                  tile.panelGap = isSpread ? (run.count - 1) * nest.panels->format.panel : 0;
                  tile.vectors = run.size / plan.lanes;
                  tile.columnsArePartial = run.isPartial;
                  body(tile);
                });
  }

  // In the order of memory.
  void walkRows(const Tile &batch, const Range &range) {
    auto walkColumns = [&](const Tile &row, const Range &part) {
      forEachColumnTile(row, part, [&](Tile &tile) { emitTile(b, nest, plan, starts, tile); });
    };
    // Into scratch memory, a transposition is bound by its reads, so it follows the input.
    if (pieces.is(1) && plan.kind == NestPlan::Transpose)
      return forEachColumnTile(batch, {0, columns.count()}, [&](Tile &column) {
        forEachRowTile(column, {0, rows.count()},
                       [&](Tile &tile, const Index &) { emitTile(b, nest, plan, starts, tile); });
      });
    if (pieces.is(1))
      return forEachRowTile(batch, {0, rows.count()}, [&](Tile &row, const Index &) {
        walkColumns(row, {0, columns.count()});
      });
    forEachRun(range, rows.count(), columns.count(), [&](const Index &number, const Range &part) {
      forEachRowTile(batch, {number, number + 1},
                     [&](Tile &row, const Index &) { walkColumns(row, part); });
    });
  }

  // A block of rows meets each panel of columns in turn. Pieces then split the columns if there is
  // one block, and the rows if there are many, so the larger operand is the one that is split.
  void walkBlocks(const Tile &batch, const Range &range) {
    Index rowTiles = rows.count(), panels = columns.count();
    Index blocks = ceilDiv(rowTiles, maxBlockTiles());
    if (!pieces.is(1))
      blocks = b.select(b.less(nest.size(plan.columns), nest.size(plan.rows)),
                        roundUp(blocks, pieces), blocks);
    Index blockTiles = ceilDiv(rowTiles, blocks);
    if (!blocks.is(1))
      blocks = ceilDiv(rowTiles, blockTiles);
    forEachRun(range, blocks, blockTiles * panels, [&](const Index &block, Range part) {
      Index first = block * blockTiles;
      Index height = blocks.is(1) ? rowTiles : min(blockTiles, rowTiles - first);
      if (nest.crossing)
        prepareRows({rows.startOf(first), rows.startOf(first + height)}, blocks);
      if (pieces.is(1))
        return forEachColumnTile(batch, {0, panels},
                                 [&](Tile &panel) { walkPanel(panel, first, height); });
      part.end = min(part.end, height * panels);
      forEachRun(part, panels, height, [&](Index number, const Range &own) {
        if (height.is(1) && !nest.turn.isConstant())
          number = alternate(b, nest.turn, part, number);
        forEachColumnTile(batch, {number, number + 1},
                          [&](Tile &panel) { walkPanel(panel, first + own.begin, own.size()); });
      });
    });
  }

  void prepareRows(const Range &block, const Index &blocks) {
    firstPreparedRow = block.begin;
    const Crossing &crossing = *nest.crossing;
    auto locate = [&](const Index &number) {
      return b.advance(starts[crossing.activation],
                       nest.offset(crossing.activation, plan.rows, block.begin + number));
    };
    Value areThere = b.both(b.less(0, crossing.repeats), b.less(nest.size(plan.batch) * blocks, 2));
    b.when(b.negate(areThere), [&] { prepareCrossedRows(b, crossing, block.size(), locate); });
  }

  int64_t maxBlockTiles() const { return llvm::divideCeilSigned(plan.blockRows, plan.tileRows); }

  // `count` row tiles from `first` on, against one panel.
  void walkPanel(Tile panel, const Index &first, const Index &count) {
    Type accumulator = nest.reduction->getArguments().back().getType();
    int64_t tileBytes =
        getElementBytes(accumulator) * plan.tileRows * plan.tileVectors * plan.lanes;
    if (plan.depthBlocks > 1 && !partials.pointer) {
      partials = allocateOnStack(b, maxBlockTiles() * tileBytes);
      if (plan.sumBlocks)
        totals = allocateOnStack(b, maxBlockTiles() * tileBytes);
    }
    b.loop({0, plan.depthBlocks}, [&](const Index &depthBlock) {
      panel.depthBlock = depthBlock;
      planPrefetch(panel, count);
      forEachRowTile(panel, {first, first + count}, [&](Tile &tile, const Index &number) {
        if (plan.depthBlocks > 1)
          tile.partials = b.advance(partials, (number - first) * tileBytes);
        if (totals.pointer)
          tile.totals = b.advance(totals, (number - first) * tileBytes);
        if (nest.crossing)
          tile.preparedRows = b.advance(nest.crossing->rows, (tile.row - firstPreparedRow) *
                                                                 nest.crossing->layout.rowBytes());
        if (tile.prefetches)
          tile.prefetchStart = b.advance(panel.prefetchStart, (number - first) * prefetchShare);
        emitTile(b, nest, plan, starts, tile);
      });
    });
  }

  // Packed weights are read in the order of memory. While the row tiles pass over one part, each
  // prefetches its share of the next, so that the first of them does not wait for DRAM.
  void planPrefetch(Tile &panel, const Index &rowTiles) {
    if (!nest.panels || plan.rows.empty() || plan.depth.empty())
      return;
    const Panels &panels = *nest.panels;
    int64_t termBytes = nest.accesses[panels.access].strides.back().constant();
    int64_t iterationBytes = termBytes * nest.termsAtOnce() * plan.unroll, partBytes = termBytes;
    for (const Axis &axis : plan.depth)
      partBytes *= nest.size(axis).constant();
    partBytes /= plan.depthBlocks;

    // How many lines an iteration asks for is fixed in the code, so it goes by the likely tiles.
    Index tiles = rows.count();
    int64_t expectedTiles = tiles.isConstant() ? std::clamp<int64_t>(tiles.constant(), 1, 8) : 2;
    panel.prefetches =
        static_cast<int>(llvm::divideCeilSigned(iterationBytes, cacheLine * expectedTiles));
    panel.prefetchStride = min(ceilDiv(iterationBytes / panel.prefetches, rowTiles), cacheLine);
    prefetchShare = panel.prefetchStride * (panel.prefetches * partBytes / iterationBytes);
    Index offset = nest.offset(panels.access, plan.columns, panel.column);
    panel.prefetchStart =
        b.advance(starts[panels.access], offset + (panel.depthBlock + 1) * partBytes);
  }

  KernelBuilder &b;
  const Nest &nest;
  const NestPlan &plan;
  Index pieces;
  Tiling rows, columns;
  SmallVector<Address> starts;
  Address partials, totals;
  Index prefetchShare, firstPreparedRow;
};

} // namespace

std::string emitNest(KernelBuilder &b, const Nest &nest, const Index &piece, const Index &pieces) {
  NestPlan plan = planNest(nest, b.machine);
  auto walk = [&] { Traversal(b, nest, plan, pieces).run(piece); };
  // A band of a chain has some of the rows, and starts anywhere.
  bool hasAllRows =
      llvm::all_of(plan.rows, [&](unsigned loop) { return nest.origins[loop].is(0); });
  if (plan.kind != NestPlan::Product || !nest.panels || !nest.panels->mayHaveOneRow ||
      plan.rows.empty() || !hasAllRows) {
    walk();
    return plan.describe();
  }
  // A tile that is made for many rows would spend its time repeating a single one.
  Index rows = nest.size(plan.rows);
  b.when(b.less(1, rows), walk, [&] {
    Nest single = nest;
    for (unsigned loop : plan.rows)
      single.sizes[loop] = 1;
    b.when(b.less(0, rows), [&] { emitNest(b, single, piece, pieces); });
  });
  return plan.describe();
}

} // namespace mlc
