#include "compiler/kernels/generate/tile.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/generate/block_kernel.h"
#include "compiler/kernels/generate/crossed_tile.h"
#include "compiler/kernels/generate/micro_kernel.h"
#include "compiler/support/invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

namespace {

using Values = KernelBuilder::Values;

class TileEmitter {
public:
  explicit TileEmitter(TileAccess &points)
      : points(points), b(points.b), nest(points.nest), plan(points.plan), tile(points.tile) {}

  void run() {
    if (plan.kind == NestPlan::Fold)
      return fold();
    if (nest.crossing)
      return cross();
    SmallVector<Cell> cells = points.getCells(tile.column, tile.vectors, tile.columnsArePartial);
    if (nest.reduction)
      return reduce(cells);
    if (plan.kind == NestPlan::Transpose && tile.rows == plan.lanes)
      loadTransposed(cells);
    finish(cells, {});
  }

private:
  // Between depth blocks, the accumulators wait in memory.
  void reduce(ArrayRef<Cell> cells) {
    Values initial = readInitials(cells);
    if (plan.streams > 1)
      prefetchEpilogue(cells);
    if (nest.hasBlocks())
      return finishReduction(cells, sumBlocks(points, cells, initial));
    if (plan.depthBlocks > 1)
      initial = b.choose(
          b.less(tile.depthBlock, 1), ValueRange(initial), [&] { return initial; },
          [&] { return reload(b, tile.partials, initial.front().getType(), cells.size()); });

    MicroKernel kernel(points, initial);
    kernel.sumDepth(cells);
    b.when(
        b.less(tile.depthBlock, plan.depthBlocks - 1),
        [&] { spill(b, tile.partials, kernel.getAccumulators()); },
        [&] { finishReduction(cells, kernel.getSums()); });
  }

  // A subroutine leaves the sums in memory, so this code serves tiles of any height.
  void cross() {
    SmallVector<Cell> firstRow =
        points.getFirstRow(tile.column, tile.vectors, tile.columnsArePartial);
    forEachRow(firstRow, tile.height,
               [&](const Index &, ArrayRef<Cell> cells) { prefetchEpilogue(cells); });
    Address saved = sumCrossedTile(points, firstRow);
    auto type = VectorType::get(plan.lanes, b.getF32Type());
    b.when(b.less(plan.depthBlocks - 2, tile.depthBlock), [&] {
      forEachRow(firstRow, tile.height, [&](const Index &row, ArrayRef<Cell> cells) {
        finish(cells, finishCrossedSums(points, row, cells, reloadRow(saved, row, type)));
      });
    });
  }

  void forEachRow(ArrayRef<Cell> firstRow, const Index &rows,
                  function_ref<void(const Index &row, ArrayRef<Cell>)> body) {
    b.loop({0, rows}, [&](const Index &row) {
      SmallVector<Cell> cells(firstRow);
      for (Cell &cell : cells)
        cell.row = tile.row + row;
      body(row, cells);
    });
  }

  Values reloadRow(Address saved, const Index &row, Type type) {
    return reload(b, b.advance(saved, row * (tile.vectors * getVectorBytes(type))), type,
                  tile.vectors);
  }

  Values readInitials(ArrayRef<Cell> cells) {
    Values initial;
    for (const Cell &cell : cells)
      for (const Source &source : nest.initials)
        initial.push_back(b.splat(points.read(source, cell), plan.lanes));
    return initial;
  }

  // Streaming weights drive all else from the cache, and would stand still while it came back. A
  // crossed tile reads too little of each row for the CPU's prefetchers.
  void prefetchEpilogue(ArrayRef<Cell> cells) {
    DenseSet<std::pair<Value, int64_t>> asked;
    for (const Source &input : nest.epilogueInputs)
      if (input.kind == Source::Memory && !points.laneStride(input.access).is(0))
        for (const Cell &cell : cells)
          if (Address address = points.addressOf(input.access, cell);
              asked.insert({address.pointer, address.displacement}).second)
            prefetch(b, address);
  }

  void loadTransposed(ArrayRef<Cell> cells) {
    for (const Source &input : nest.epilogueInputs) {
      if (input.kind != Source::Memory)
        continue;
      const Access &access = nest.accesses[input.access];
      Index stride = points.laneStride(input.access);
      if (getElementBytes(access.element) != 4 || !access.strides[plan.rows.back()].is(4) ||
          stride.is(0))
        continue;
      const Cell &first = cells.front();
      Values rows;
      for (int lane = 0; lane < plan.lanes; ++lane) {
        Index column = lane ? min(lane, first.lanes.active - 1) : 0;
        rows.push_back(load(b, b.advance(points.addressOf(input.access, first), column * stride),
                            access.element, Lanes::all(plan.lanes), 4));
      }
      transpose(b, rows);
      for (auto [cell, row] : llvm::zip_equal(cells, rows))
        points.loadedAt(input.access, points.addressOf(input.access, cell), cell) = row;
    }
  }

  // Each lane sums a share of the terms. A row's vectors are then combined, and their lanes by
  // halves.
  void fold() {
    Operation *combiner = nest.getCombiner();
    auto combine = [&](Value x, Value y) { return emitElementwise(b, combiner, {x, y}); };
    size_t vectors = plan.tileVectors;
    MicroKernel kernel(
        points, Values(tile.rows * vectors, b.splat(b.constant(getNeutral(combiner)), plan.lanes)));
    kernel.sumDepthAndColumns();
    Values partial = kernel.getSums();

    points.forgetLoads();
    SmallVector<Cell> cells;
    Values folded;
    for (int row = 0; row < tile.rows; ++row) {
      Value sum = partial[row * vectors];
      for (size_t vector = 1; vector < vectors; ++vector)
        sum = combine(sum, partial[row * vectors + vector]);
      Value total = foldByHalves(b, sum, combine);
      cells.push_back({points.rowAt(row), 0, {}});
      folded.push_back(combine(points.read(nest.initials[0], cells.back()), total));
    }
    finish(cells, folded);
  }

  static TypedAttr getNeutral(Operation *combiner) {
    // Upstream's 0 would turn a sum of negative zeros positive.
    if (isa<arith::AddFOp>(combiner))
      return FloatAttr::get(combiner->getResult(0).getType(), -0.0);
    return expect(arith::getNeutralElement(combiner), "a combiner has a neutral element");
  }

  // A long epilogue runs in a loop over the rows: unrolled it would spill anyway, and take most of
  // the compile time.
  void finishReduction(ArrayRef<Cell> cells, ValueRange accumulators) {
    points.forgetLoads();
    if (tile.rows == 1 || !isLong(nest.epilogue))
      return finish(cells, accumulators);
    Type type = accumulators.front().getType();
    Address saved = allocateOnStack(b, std::ssize(cells) * getVectorBytes(type));
    spill(b, saved, accumulators);
    Index rows = tile.rowsArePartial ? min(tile.rows, nest.size(plan.rows) - tile.row) : tile.rows;
    forEachRow(cells.take_front(tile.vectors), rows, [&](const Index &row, ArrayRef<Cell> own) {
      finish(own, reloadRow(saved, row, type));
    });
  }

  void finish(ArrayRef<Cell> cells, ValueRange accumulators) {
    Values rows;
    for (auto [i, cell] : llvm::enumerate(cells)) {
      Values values;
      for (const Source &input : nest.epilogueInputs)
        values.push_back(input.kind == Source::Accumulator
                             ? accumulators[i * nest.initials.size() + input.access]
                             : points.read(input, cell));
      if (nest.epilogue)
        values = points.evaluate(*nest.epilogue, values, cell);
      if (plan.kind == NestPlan::Interleave) {
        rows.push_back(b.splat(values[0], plan.lanes));
        continue;
      }
      for (auto [value, output] : llvm::zip_equal(values, nest.outputs))
        store(b, value, points.addressOf(output, cell), points.lanesOf(output, cell),
              points.laneStride(output));
    }
    if (!rows.empty())
      store(b, interleave(b, rows), points.addressOf(nest.outputs[0], cells[0]),
            {plan.lanes * tile.rows, cells[0].lanes.active * tile.rows},
            getElementBytes(nest.accesses[nest.outputs[0]].element));
  }

  TileAccess &points;
  KernelBuilder &b;
  const Nest &nest;
  const NestPlan &plan;
  const Tile &tile;
};

} // namespace

void emitTile(KernelBuilder &b, const Nest &nest, const NestPlan &plan, ArrayRef<Address> starts,
              const Tile &tile) {
  TileAccess points(b, nest, plan, starts, tile);
  TileEmitter(points).run();
}

} // namespace mlc
