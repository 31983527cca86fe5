#include "compiler/kernels/generate/tile.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/emit/sums.h"
#include "compiler/kernels/generate/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

namespace {

using Values = KernelBuilder::Values;

// One vector of points: positions on the row and column axes, and the lanes that exist.
struct Cell {
  Index row, column;
  Lanes lanes;
};

class TileEmitter {
public:
  TileEmitter(KernelBuilder &b, const Nest &nest, const NestPlan &plan, ArrayRef<Address> starts,
              const Tile &tile)
      : b(b), nest(nest), plan(plan), starts(starts), tile(tile), depth(plan.depth.size()),
        depthOffsets(nest.accesses.size()), results(nest.initials.size()) {}

  void run() {
    if (plan.kind == NestPlan::Fold)
      return fold();
    SmallVector<Cell> cells = getCells(tile.column, tile.vectors, tile.columnsArePartial);
    if (!nest.reduction) {
      if (plan.kind == NestPlan::Transpose && tile.rows == plan.lanes)
        loadTransposed(cells);
      return finish(cells, {});
    }

    Values accumulators;
    for (const Cell &cell : cells)
      for (const Source &initial : nest.initials)
        accumulators.push_back(b.splat(read(initial, cell), plan.lanes));
    if (plan.depthBlocks > 1)
      accumulators = b.choose(
          b.less(tile.depthBlock, 1), ValueRange(accumulators), [&] { return accumulators; },
          [&] { return reload(tile.partials, accumulators.front().getType(), cells.size()); });

    startTotals(accumulators);
    if (plan.streams > 1)
      prefetchEpilogue(cells);
    accumulators = reduce(cells, accumulators);
    b.when(
        b.less(tile.depthBlock, plan.depthBlocks - 1), [&] { spill(tile.partials, accumulators); },
        [&] { finishReduction(cells, addTotals(accumulators)); });
  }

private:
  Index rowAt(const Index &row) const {
    return tile.rowsArePartial ? min(tile.row + row, nest.size(plan.rows) - 1) : tile.row + row;
  }

  // Row-major.
  SmallVector<Cell> getCells(const Index &column, int vectors, bool isPartial) const {
    SmallVector<Cell> cells;
    for (int row = 0; row < tile.rows; ++row) {
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Cell cell{row ? rowAt(row) : tile.row, column + vector * plan.lanes,
                  Lanes::all(plan.lanes)};
        cell.column = cell.column + tile.panelGap * (vector * plan.streams / plan.tileVectors);
        if (isPartial && vector == vectors - 1) {
          Index columns = nest.size(plan.columns);
          Index rest = columns % (static_cast<int64_t>(plan.tileVectors) * plan.lanes);
          cell.lanes.active =
              rest.isConstant() ? rest % plan.lanes : min(columns - cell.column, plan.lanes);
        }
        cells.push_back(cell);
      }
    }
    return cells;
  }

  Address addressOf(unsigned access, const Cell &cell) {
    Address row = b.advance(starts[access], nest.offset(access, plan.rows, cell.row));
    return b.advance(row, nest.offset(access, plan.columns, cell.column));
  }

  Index laneStride(unsigned access) const {
    if (nest.isPacked(access))
      return getElementBytes(nest.accesses[access].element);
    return plan.columns.empty() ? 0 : nest.accesses[access].strides[plan.columns.back()];
  }

  // Spare room after a row spares the mask.
  Lanes lanesOf(unsigned access, const Cell &cell) const {
    bool isPadded = nest.isPacked(access) || (plan.columns.size() == 1 &&
                                              nest.accesses[access].paddedLoop == plan.columns[0]);
    return isPadded ? Lanes::all(cell.lanes.count) : cell.lanes;
  }

  // Cells that meet at an address share the load, until `loaded` is cleared.
  Value readAt(unsigned access, Address address, const Cell &cell) {
    Lanes lanes = lanesOf(access, cell);
    Index stride = laneStride(access);
    Value &value = loaded[{access, address.pointer, address.displacement,
                           stride.is(0) || lanes.isFull() ? 0 : 1}];
    if (value)
      return value;
    Type element = nest.accesses[access].element;
    if (getGroup() > 1 && llvm::is_contained(nest.reductionAccesses(), access))
      return value = readGroups(access, address);
    if (nest.isPacked(access) && nest.panels->pairedAs)
      return value = loadPaired(b, address, cell.column / plan.lanes % 2, nest.panels->pairedAs);
    return value = load(b, address, element, lanes, stride);
  }

  Value read(const Source &source, const Cell &cell) {
    if (source.kind != Source::Memory)
      return source.scalar;
    return readAt(source.access, addressOf(source.access, cell), cell);
  }

  int getGroup() const { return nest.panels ? static_cast<int>(nest.panels->group) : 1; }

  // The operands of a dot instruction: each lane's group of weights, or one group in every lane.
  Value readGroups(unsigned access, Address address) {
    Type element = nest.accesses[access].element;
    int count = plan.lanes * getGroup();
    if (nest.isPacked(access))
      return load(b, address, element, Lanes::all(count), getElementBytes(element));
    const Index &stride = nest.accesses[access].strides[plan.depth.back().back()];
    Value word =
        stride.is(getElementBytes(element))
            ? load(b, address, b.getI32Type())
            : LLVM::BitcastOp::create(
                  b, b.getI32Type(),
                  b.splat(load(b, address, element, Lanes::all(getGroup()), stride), getGroup()));
    return LLVM::BitcastOp::create(b, VectorType::get(count, element), b.splat(word, plan.lanes));
  }

  // Streaming weights drive all else from the cache, and would stand still while it came back.
  void prefetchEpilogue(ArrayRef<Cell> cells) {
    for (const Source &input : nest.epilogueInputs)
      if (input.kind == Source::Memory && !laneStride(input.access).is(0))
        for (const Cell &cell : cells)
          prefetch(b, addressOf(input.access, cell));
  }

  void loadTransposed(ArrayRef<Cell> cells) {
    for (const Source &input : nest.epilogueInputs) {
      if (input.kind != Source::Memory)
        continue;
      const Access &access = nest.accesses[input.access];
      Index stride = laneStride(input.access);
      if (getElementBytes(access.element) != 4 || !access.strides[plan.rows.back()].is(4) ||
          stride.is(0))
        continue;
      const Cell &first = cells.front();
      Values rows;
      for (int lane = 0; lane < plan.lanes; ++lane) {
        Index column = lane ? min(lane, first.lanes.active - 1) : 0;
        rows.push_back(load(b, b.advance(addressOf(input.access, first), column * stride),
                            access.element, Lanes::all(plan.lanes), 4));
      }
      transpose(b, rows);
      for (auto [cell, row] : llvm::zip_equal(cells, rows)) {
        Address address = addressOf(input.access, cell);
        loaded[{input.access, address.pointer, address.displacement,
                lanesOf(input.access, cell).isFull() ? 0 : 1}] = row;
      }
    }
  }

  Values evaluate(Block &body, ValueRange arguments, const Cell &cell) {
    return emitBody(b, body, arguments, cell.lanes, *nest.captures, [&](unsigned loop) {
      SmallVector<std::pair<const Axis *, Index>> positions = {
          {&plan.batch, tile.batch}, {&plan.rows, cell.row}, {&plan.columns, cell.column}};
      for (auto [axis, position] : llvm::zip_equal(plan.depth, depth))
        positions.emplace_back(&axis, position);
      LoopIndex index{nest.origins[loop], !plan.columns.empty() && loop == plan.columns.back()};
      for (auto [axis, position] : positions)
        if (const unsigned *found = llvm::find(*axis, loop); found != axis->end())
          index.first = index.first + nest.coordinates(*axis, position)[found - axis->begin()];
      return index;
    });
  }

  // The addresses of the reduction's inputs at depth 0, for each cell.
  SmallVector<Address> locateInputs(ArrayRef<Cell> cells) {
    SmallVector<Address> addresses;
    for (const Cell &cell : cells)
      for (const Source &input : nest.reductionInputs)
        addresses.push_back(input.kind == Source::Memory ? addressOf(input.access, cell)
                                                         : Address());
    return addresses;
  }

  // One step of the reduction for one cell.
  Values step(const Cell &cell, ArrayRef<Address> addresses, ValueRange accumulators) {
    Values arguments;
    for (auto [input, address] : llvm::zip(nest.reductionInputs, addresses))
      arguments.push_back(
          input.kind == Source::Memory
              ? readAt(input.access, b.advance(address, depthOffsets[input.access]), cell)
              : input.scalar);
    if (getGroup() > 1) {
      bool packedFirst = nest.isPacked(nest.reductionInputs[0].access);
      return {emitDot(b, accumulators[0], arguments[packedFirst], arguments[!packedFirst])};
    }
    llvm::append_range(arguments, accumulators);
    return llvm::map_to_vector(evaluate(*nest.reduction, arguments, cell),
                               [&](Value result) { return b.splat(result, plan.lanes); });
  }

  // Calls `body` with each accumulator of a blocked sum, and the place of its total.
  void forEachTotal(Values &accumulators, function_ref<void(Value &, Address)> body) {
    Address total = totals;
    for (size_t first = 0; plan.sumBlocks && first + results <= accumulatorCount;
         first += results) {
      for (unsigned sum : nest.sums) {
        body(accumulators[first + sum], total);
        total = b.advance(total, vectorBytes(accumulators[first + sum].getType()));
      }
    }
  }

  void startTotals(Values accumulators) {
    if (!plan.sumBlocks)
      return;
    accumulatorCount = accumulators.size();
    int64_t bytes = 0;
    for (Value accumulator : accumulators)
      bytes += vectorBytes(accumulator.getType());
    totals = plan.depthBlocks > 1 ? tile.totals : allocateOnStack(b, bytes);
    b.when(b.less(tile.depthBlock, 1), [&] {
      forEachTotal(accumulators,
                   [&](Value &sum, Address total) { spill(total, b.number(sum.getType(), -0.0)); });
    });
  }

  Values settleSums(Values accumulators) {
    forEachTotal(accumulators, [&](Value &sum, Address place) {
      Value total = reload(place, sum.getType(), 1)[0];
      settle(b, total, sum);
      spill(place, total);
    });
    return accumulators;
  }

  Values addTotals(Values accumulators) {
    forEachTotal(accumulators, [&](Value &sum, Address total) {
      sum = arith::AddFOp::create(b, reload(total, sum.getType(), 1)[0], sum);
    });
    return accumulators;
  }

  // One of the reduction's loops, of `steps` steps an iteration, in blocks if the plan says so.
  Values loopAt(size_t level, int64_t steps, const Range &range, ValueRange carried,
                function_ref<Values(Index, ValueRange)> body) {
    if (!plan.sumBlocks || plan.sumBlocks->level != level)
      return b.loop(range, carried, body);
    int64_t length = plan.sumBlocks->length / steps;
    Range blocks{range.begin / length, ceilDiv(range.end, length)};
    return b.loop(blocks, carried, [&](const Index &block, ValueRange values) {
      Index begin = block * length, end = begin + length;
      Values sums = b.loop(
          {range.begin.is(0) ? begin : max(begin, range.begin), min(end, range.end)}, values, body);
      if (level > 0)
        return settleSums(sums);
      // What follows a part of the outermost loop's block is the rest of that block, or the end.
      return b.choose(
          b.less(range.end, end), ValueRange(sums), [&] { return sums; },
          [&] { return settleSums(sums); });
    });
  }

  // The loops of plan.depth from `level` inwards. The last value carried may be no accumulator.
  Values walkDepth(size_t level, ValueRange carried, function_ref<Values(ValueRange)> steps,
                   function_ref<void(Values &)> endIteration) {
    if (level == plan.depth.size())
      return steps(carried);
    const Axis &axis = plan.depth[level];
    bool isLast = level + 1 == plan.depth.size();
    int64_t unroll = isLast ? plan.unroll : 1, group = isLast ? getGroup() : 1;
    Index length = nest.size(axis) / (level ? 1 : plan.depthBlocks);
    Index start = level ? 0 : tile.depthBlock * length;
    SmallVector<Index> outerOffsets = depthOffsets;
    Index first = start / (unroll * group);
    Range range{first, first + length / (unroll * group)};
    return loopAt(level, unroll * group, range, carried, [&](const Index &i, ValueRange values) {
      loaded.clear();
      Values current = values;
      for (int64_t copy = 0; copy < unroll; ++copy) {
        depth[level] = (i * unroll + copy) * group;
        for (unsigned access : nest.reductionAccesses())
          depthOffsets[access] = outerOffsets[access] + nest.offset(access, axis, depth[level]);
        current = walkDepth(level + 1, current, steps, endIteration);
      }
      if (isLast && endIteration)
        endIteration(current);
      loaded.clear();
      return current;
    });
  }

  Values reduce(ArrayRef<Cell> cells, Values carried) {
    SmallVector<Address> addresses = locateInputs(cells);
    size_t inputs = nest.reductionInputs.size(), count = carried.size();
    if (tile.prefetches)
      carried.push_back(b.pointer(tile.prefetchStart));
    auto steps = [&](ValueRange values) {
      Values next = values;
      for (auto [i, cell] : llvm::enumerate(cells))
        llvm::copy(step(cell, ArrayRef(addresses).slice(i * inputs, inputs),
                        values.slice(i * results, results)),
                   next.begin() + static_cast<ptrdiff_t>(i * results));
      return next;
    };
    carried = walkDepth(0, carried, steps, [&](Values &values) {
      for (int i = 0; i < tile.prefetches; ++i) {
        prefetch(b, {values.back()});
        values.back() = b.pointer(b.advance({values.back()}, tile.prefetchStep));
      }
    });
    carried.resize(count);
    return carried;
  }

  void fold() {
    Operation *combiner = nest.getCombiner();
    auto combine = [&](Value x, Value y) { return emitElementwise(b, combiner, {x, y}); };
    Value neutral = b.splat(b.constant(getNeutral(combiner)), plan.lanes);
    size_t inputs = nest.reductionInputs.size(), vectors = plan.tileVectors;

    auto sweepColumns = [&](ValueRange carried) {
      Values partial = carried;
      for (const TileRun &run : tileColumns(nest, plan).runs) {
        auto addTile = [&](const Index &i, ValueRange values) {
          int width = run.size / plan.lanes;
          SmallVector<Cell> cells = getCells(run.start + i * run.size, width, run.isPartial);
          SmallVector<Address> addresses = locateInputs(cells);
          Values next = values;
          loaded.clear();
          for (auto [k, cell] : llvm::enumerate(cells)) {
            Value &sum = next[k / width * vectors + k % width];
            Value added = step(cell, ArrayRef(addresses).slice(k * inputs, inputs), sum)[0];
            sum = cell.lanes.isFull()
                      ? added
                      : arith::SelectOp::create(b, laneMask(b, cell.lanes), added, sum);
          }
          return next;
        };
        partial = loopAt(plan.depth.size(), 1, {0, run.count}, partial, addTile);
      }
      return partial;
    };
    Values partial(tile.rows * vectors, neutral);
    startTotals(partial);
    partial = addTotals(walkDepth(0, partial, sweepColumns, nullptr));

    loaded.clear();
    SmallVector<Cell> cells;
    Values folded;
    for (int row = 0; row < tile.rows; ++row) {
      Value sum = partial[row * vectors];
      for (size_t vector = 1; vector < vectors; ++vector)
        sum = combine(sum, partial[row * vectors + vector]);
      for (int64_t half = plan.lanes / 2; half; half /= 2) {
        auto part = [&](int64_t from) -> Value {
          return vector::ShuffleOp::create(b, sum, sum,
                                           llvm::to_vector(llvm::seq(from, from + half)));
        };
        Value low = part(0), high = part(half);
        sum = combine(low, high);
      }
      cells.push_back({rowAt(row), 0, {}});
      Value total = vector::ExtractOp::create(b, sum, 0);
      folded.push_back(combine(read(nest.initials[0], cells.back()), total));
    }
    finish(cells, folded);
  }

  static TypedAttr getNeutral(Operation *combiner) {
    // Upstream's 0 would turn a sum of negative zeros positive.
    if (isa<arith::AddFOp>(combiner))
      return FloatAttr::get(combiner->getResult(0).getType(), -0.0);
    return *arith::getNeutralElement(combiner); // NOLINT(bugprone-unchecked-optional-access)
  }

  int64_t vectorBytes(Type type) const {
    return plan.lanes * getElementBytes(getElementTypeOrSelf(type));
  }

  void spill(Address to, ValueRange values) {
    for (Value value : values) {
      store(b, value, to, Lanes::all(plan.lanes), getElementBytes(getElementTypeOrSelf(value)));
      to = b.advance(to, vectorBytes(value.getType()));
    }
  }

  Values reload(Address from, Type type, size_t count) {
    Type element = getElementTypeOrSelf(type);
    Values values;
    for (size_t i = 0; i < count; ++i, from = b.advance(from, vectorBytes(type)))
      values.push_back(load(b, from, element, Lanes::all(plan.lanes), getElementBytes(element)));
    return values;
  }

  // A long epilogue runs in a loop over the rows: unrolled it would spill anyway, and take most of
  // the compile time.
  void finishReduction(ArrayRef<Cell> cells, ValueRange accumulators) {
    loaded.clear();
    if (!nest.epilogue || tile.rows == 1 || estimateCost(*nest.epilogue) <= 8)
      return finish(cells, accumulators);
    Type type = accumulators.front().getType();
    int64_t rowBytes = tile.vectors * vectorBytes(type);
    Address saved = allocateOnStack(b, tile.rows * rowBytes);
    spill(saved, accumulators);
    Index rows = tile.rowsArePartial ? min(tile.rows, nest.size(plan.rows) - tile.row) : tile.rows;
    b.loop({0, rows}, [&](const Index &row) {
      SmallVector<Cell> rowCells(cells.take_front(tile.vectors));
      for (Cell &cell : rowCells)
        cell.row = tile.row + row;
      finish(rowCells, reload(b.advance(saved, row * rowBytes), type, tile.vectors));
    });
  }

  void finish(ArrayRef<Cell> cells, ValueRange accumulators) {
    Values rows;
    for (auto [i, cell] : llvm::enumerate(cells)) {
      Values values;
      for (const Source &input : nest.epilogueInputs)
        values.push_back(input.kind == Source::Accumulator
                             ? accumulators[i * results + input.access]
                             : read(input, cell));
      if (nest.epilogue)
        values = evaluate(*nest.epilogue, values, cell);
      if (plan.kind == NestPlan::Interleave) {
        rows.push_back(b.splat(values[0], plan.lanes));
        continue;
      }
      for (auto [value, output] : llvm::zip_equal(values, nest.outputs))
        store(b, value, addressOf(output, cell), lanesOf(output, cell), laneStride(output));
    }
    if (!rows.empty())
      store(b, interleave(b, rows), addressOf(nest.outputs[0], cells[0]),
            {plan.lanes * tile.rows, cells[0].lanes.active * tile.rows},
            getElementBytes(nest.accesses[nest.outputs[0]].element));
  }

  KernelBuilder &b;
  const Nest &nest;
  const NestPlan &plan;
  ArrayRef<Address> starts;
  const Tile &tile;
  // The position on each depth axis, and the bytes that it moves each access.
  SmallVector<Index> depth;
  SmallVector<Index> depthOffsets;
  size_t results;
  // For a blocked sum: how many accumulators the tile has, and where their totals are.
  size_t accumulatorCount = 0;
  Address totals;
  DenseMap<std::tuple<unsigned, Value, int64_t, int>, Value> loaded;
};

} // namespace

void emitTile(KernelBuilder &b, const Nest &nest, const NestPlan &plan, ArrayRef<Address> starts,
              const Tile &tile) {
  TileEmitter(b, nest, plan, starts, tile).run();
}

Address allocateOnStack(KernelBuilder &b, int64_t bytes) {
  OpBuilder::InsertionGuard guard(b);
  Region *region = b.getInsertionBlock()->getParent();
  b.setInsertionPointToStart(&region->getParentOfType<func::FuncOp>().front());
  Value size = arith::ConstantOp::create(b, b.getI64IntegerAttr(bytes));
  return {LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), b.getI8Type(), size,
                                 cacheLine)};
}

} // namespace mlc
