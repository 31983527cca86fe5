#include "compiler/kernels/generate/micro_kernel.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/sums.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {

using Values = KernelBuilder::Values;

MicroKernel::MicroKernel(TileAccess &access, Values initial)
    : access(access), b(access.b), nest(access.nest), plan(access.plan), tile(access.tile),
      accumulators(std::move(initial)), depth(plan.depth.size()),
      depthOffsets(nest.accesses.size()) {
  if (!plan.sumBlocks)
    return;
  int64_t bytes = 0;
  for (Value accumulator : accumulators)
    bytes += getVectorBytes(accumulator.getType());
  totals = plan.depthBlocks > 1 ? tile.totals : allocateOnStack(b, bytes);
  b.when(b.less(tile.depthBlock, 1), [&] {
    forEachTotal(accumulators, [&](Value &sum, Address total) {
      spill(b, total, b.number(sum.getType(), -0.0));
    });
  });
}

void MicroKernel::sumDepth(ArrayRef<Cell> cells) {
  SmallVector<Address> addresses = locateInputs(cells);
  size_t inputs = nest.reductionInputs.size(), results = nest.initials.size();
  size_t paired = countPairedCells();
  auto addTerms = [&](ValueRange values) {
    Values next;
    if (paired)
      next = addSquares(cells.take_front(paired), addresses, values.take_front(paired));
    for (size_t i = paired; i < cells.size(); ++i)
      next.append(addTerm(cells[i], ArrayRef(addresses).slice(i * inputs, inputs),
                          values.slice(i * results, results)));
    llvm::append_range(next, values.drop_front(accumulators.size()));
    return next;
  };
  // The address to prefetch is carried after the accumulators.
  auto prefetchAhead = [&](ValueRange values) {
    Values next = values;
    for (int i = 0; i < tile.prefetches; ++i) {
      prefetch(b, {next.back()});
      next.back() = b.pointer(b.advance({next.back()}, tile.prefetchStride));
    }
    return next;
  };
  Values carried = accumulators;
  exchangePairs(carried);
  if (tile.prefetches)
    carried.push_back(b.pointer(tile.prefetchStart));
  carried = walkDepth(0, carried, addTerms, prefetchAhead);
  accumulators.assign(carried.begin(), carried.begin() + std::ssize(accumulators));
  exchangePairs(accumulators);
}

void MicroKernel::sumDepthAndColumns() {
  size_t inputs = nest.reductionInputs.size(), vectors = plan.tileVectors;
  auto sweepColumns = [&](ValueRange carried) {
    Values partial = carried;
    for (const TileRun &run : tileColumns(nest, plan).runs) {
      auto addTile = [&](const Index &i, ValueRange values) {
        int width = run.size / plan.lanes;
        SmallVector<Cell> cells = access.getCells(run.start + i * run.size, width, run.isPartial);
        SmallVector<Address> addresses = locateInputs(cells);
        Values next = values;
        access.forgetLoads();
        for (auto [k, cell] : llvm::enumerate(cells)) {
          Value &sum = next[k / width * vectors + k % width];
          Value added = addTerm(cell, ArrayRef(addresses).slice(k * inputs, inputs), sum)[0];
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
  accumulators = walkDepth(0, accumulators, sweepColumns, nullptr);
}

Values MicroKernel::getSums() {
  Values sums = accumulators;
  // The totals lie as the loop left them.
  if (plan.sumBlocks)
    exchangePairs(sums);
  forEachTotal(sums, [&](Value &sum, Address total) {
    sum = arith::AddFOp::create(b, reload(b, total, sum.getType(), 1)[0], sum);
  });
  if (plan.sumBlocks)
    exchangePairs(sums);
  return sums;
}

// The addresses of the reduction's inputs at depth 0, for each cell.
SmallVector<Address> MicroKernel::locateInputs(ArrayRef<Cell> cells) {
  SmallVector<Address> addresses;
  for (const Cell &cell : cells)
    for (const Source &input : nest.reductionInputs)
      addresses.push_back(input.kind == Source::Memory ? access.addressOf(input.access, cell)
                                                       : Address());
  return addresses;
}

// For one cell, at the current depth.
Values MicroKernel::addTerm(const Cell &cell, ArrayRef<Address> addresses, ValueRange sums) {
  if (nest.panels && nest.panels->dot) {
    auto [left, right] = readDotOperands(cell, addresses);
    return {emitDot(b, b.machine, *nest.panels->dot, sums[0], left, right)};
  }
  Values arguments;
  for (auto [input, start] : llvm::zip_equal(nest.reductionInputs, addresses)) {
    if (input.kind != Source::Memory) {
      arguments.push_back(input.scalar);
      continue;
    }
    Address address = b.advance(start, depthOffsets[input.access]);
    arguments.push_back(input.access == plan.byLane ? readTerms(input.access, address, cell)
                                                    : access.readAt(input.access, address, cell));
  }
  llvm::append_range(arguments, sums);
  return llvm::map_to_vector(access.evaluate(*nest.reduction, arguments, cell, depth),
                             [&](Value result) { return b.splat(result, plan.lanes); });
}

// At the current depth: the row's terms in each lane, and the weight's.
std::pair<Value, Value> MicroKernel::readDotOperands(const Cell &cell,
                                                     ArrayRef<Address> addresses) {
  Value left, right;
  for (auto [input, start] : llvm::zip_equal(nest.reductionInputs, addresses)) {
    if (input.kind != Source::Memory) {
      left = b.splat(input.scalar, plan.lanes * nest.panels->dot->terms);
      continue;
    }
    Address address = b.advance(start, depthOffsets[input.access]);
    if (nest.isPacked(input.access))
      right = access.readAt(input.access, address, cell);
    else
      left = readTerms(input.access, address, cell);
  }
  return {left, right};
}

// The cells of the rows that a square instruction takes two at a time.
size_t MicroKernel::countPairedCells() const {
  return nest.hasSquareDot() ? static_cast<size_t>(tile.rows - tile.rows % 2) * tile.vectors : 0;
}

void MicroKernel::forEachPair(function_ref<void(size_t upper, size_t lower)> body) const {
  size_t vectors = tile.vectors;
  for (size_t vector = 0; vector < vectors; ++vector)
    for (size_t upper = vector; upper < countPairedCells(); upper += 2 * vectors)
      body(upper, upper + vectors);
}

void MicroKernel::exchangePairs(Values &sums) {
  forEachPair([&](size_t upper, size_t lower) {
    std::tie(sums[upper], sums[lower]) = exchangeHalves(b, sums[upper], sums[lower]);
  });
}

Values MicroKernel::addSquares(ArrayRef<Cell> cells, ArrayRef<Address> addresses, Values sums) {
  size_t inputs = nest.reductionInputs.size();
  const DotInstruction &dot = *nest.panels->dot;
  auto read = [&](size_t i) {
    return readDotOperands(cells[i], addresses.slice(i * inputs, inputs));
  };
  forEachPair([&](size_t upper, size_t lower) {
    auto [first, right] = read(upper);
    Value second = read(lower).first;
    std::tie(sums[upper], sums[lower]) =
        emitSquares(b, b.machine, dot, {sums[upper], sums[lower]}, {first, second}, right);
  });
  return sums;
}

// A row's next terms, as one word, in every lane.
Value MicroKernel::readTerms(unsigned left, Address address, const Cell &cell) {
  auto terms = static_cast<int>(nest.termsAtOnce());
  Type element = nest.accesses[left].element;
  int64_t wordBytes = terms * getElementBytes(element);
  Type word = terms == 1 ? element : b.getIntegerType(8 * wordBytes);
  auto repeat = [&](Value words) -> Value {
    return terms == 1 ? words
                      : LLVM::BitcastOp::create(
                            b, VectorType::get(int64_t{plan.lanes} * terms, element), words);
  };
  if (left == plan.byLane) {
    Address first = b.advance(address, -unrolledStep * wordBytes);
    Value &words = access.loadedAt(left, first, cell);
    if (!words)
      words = load(b, first, word, Lanes::all(plan.lanes), wordBytes);
    Value &lane = repeatedLanes[{words, unrolledStep}];
    if (!lane)
      lane = repeat(vector::ShuffleOp::create(b, words, words,
                                              SmallVector<int64_t>(plan.lanes, unrolledStep)));
    return lane;
  }
  Value &shared = access.loadedAt(left, address, cell);
  if (shared)
    return shared;
  const Index &stride = nest.accesses[left].strides[plan.depth.back().back()];
  Value own =
      stride.is(getElementBytes(element))
          ? load(b, address, word)
          : LLVM::BitcastOp::create(
                b, word, b.splat(load(b, address, element, Lanes::all(terms), stride), terms));
  return shared = repeat(b.splat(own, plan.lanes));
}

// The loops of plan.depth from `level` inwards. The last value carried may be no accumulator.
Values MicroKernel::walkDepth(size_t level, ValueRange carried, Update addTerms,
                              Update endIteration) {
  if (level == plan.depth.size())
    return addTerms(carried);
  const Axis &axis = plan.depth[level];
  bool isLast = level + 1 == plan.depth.size();
  int64_t unroll = isLast ? plan.unroll : 1, terms = isLast ? nest.termsAtOnce() : 1;
  Index length = nest.size(axis) / (level ? 1 : plan.depthBlocks);
  Index start = level ? 0 : tile.depthBlock * length;
  SmallVector<Index> outerOffsets = depthOffsets;
  Index first = start / (unroll * terms);
  Range range{first, first + length / (unroll * terms)};
  return loopAt(level, unroll * terms, range, carried, [&](const Index &i, ValueRange values) {
    access.forgetLoads();
    Values current = values;
    for (int64_t copy = 0; copy < unroll; ++copy) {
      unrolledStep = copy;
      depth[level] = (i * unroll + copy) * terms;
      for (unsigned input : nest.reductionAccesses())
        depthOffsets[input] = outerOffsets[input] + nest.offset(input, axis, depth[level]);
      current = walkDepth(level + 1, current, addTerms, endIteration);
    }
    if (isLast && endIteration)
      current = endIteration(current);
    access.forgetLoads();
    return current;
  });
}

// One of the reduction's loops, of `terms` terms an iteration, in blocks if the plan says so.
Values MicroKernel::loopAt(size_t level, int64_t terms, const Range &range, ValueRange carried,
                           function_ref<Values(Index, ValueRange)> body) {
  if (!plan.sumBlocks || plan.sumBlocks->level != level)
    return b.loop(range, carried, body);
  int64_t length = plan.sumBlocks->length / terms;
  Range blocks{range.begin / length, ceilDiv(range.end, length)};
  return b.loop(blocks, carried, [&](const Index &block, ValueRange values) {
    Index begin = block * length, end = begin + length;
    Values sums = b.loop({range.begin.is(0) ? begin : max(begin, range.begin), min(end, range.end)},
                         values, body);
    if (level > 0)
      return settleSums(sums);
    // What follows a part of the outermost loop's block is the rest of that block, or the end.
    return b.choose(
        b.less(range.end, end), ValueRange(sums), [&] { return sums; },
        [&] { return settleSums(sums); });
  });
}

// Calls `body` with each accumulator of a blocked sum, and the place of its total.
void MicroKernel::forEachTotal(Values &values, function_ref<void(Value &, Address)> body) {
  Address total = totals;
  for (size_t first = 0; plan.sumBlocks && first < accumulators.size();
       first += nest.initials.size()) {
    for (unsigned sum : nest.sums) {
      body(values[first + sum], total);
      total = b.advance(total, getVectorBytes(values[first + sum].getType()));
    }
  }
}

Values MicroKernel::settleSums(Values values) {
  forEachTotal(values, [&](Value &sum, Address place) {
    Value total = reload(b, place, sum.getType(), 1)[0];
    settle(b, total, sum);
    spill(b, place, total);
  });
  return values;
}

} // namespace mlc
