#include "compiler/kernels/generate/crossed_tile.h"

#include "compiler/emit/arguments.h"
#include "compiler/emit/fast_math.h"
#include "compiler/emit/sums.h"
#include "compiler/target/crossed_step.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = KernelBuilder::Values;

constexpr int64_t termsPerStep = CrossedLayout::termsPerStep;

Value broadcast(KernelBuilder &b, Address address) {
  return b.splat(load(b, address, b.getF32Type()), b.machine.lanes);
}

// What the code of a tile's steps depends on. Its height and its depth are arguments, so most of a
// model's products share one subroutine.
struct Shape {
  std::string name() const {
    return llvm::formatv("crossed_steps_{0}x{1}_{2}_{3}", mostRows, vectors, panel, prefetches);
  }

  int mostRows, vectors;
  int64_t panel;
  int prefetches;
};

// A run of a tile's steps. The first starts from the weight's own line, and others from `sums`.
struct Steps {
  static Steps unpack(KernelBuilder &b, ValueRange values) {
    auto address = [&] { return Address{takeValue(values)}; };
    auto index = [&] { return b.toIndex(takeValue(values)); };
    Steps steps{address(), index(), index(), {index(), index()}, address(), address(), index()};
    while (!values.empty())
      steps.panels.push_back(address());
    return steps;
  }

  Values pack(KernelBuilder &b) const {
    Values values = {b.pointer(rows),  b.i64(rowBytes), b.i64(height),    b.i64(range.begin),
                     b.i64(range.end), b.pointer(sums), b.pointer(ahead), b.i64(aheadStride)};
    for (Address panel : panels)
      values.push_back(b.pointer(panel));
    return values;
  }

  Address rows;
  Index rowBytes, height;
  Range range;
  Address sums;
  // What to prefetch.
  Address ahead;
  Index aheadStride;
  // The first step's lines in each.
  SmallVector<Address> panels;
};

class StepsEmitter {
public:
  StepsEmitter(KernelBuilder &b, const Shape &shape, Steps steps)
      : b(b), shape(shape), steps(std::move(steps)), lineBytes(shape.panel * floatBytes),
        vectorBytes(b.machine.lanes * floatBytes) {}

  // Branches to the code for the tile's height, which is at most `height`.
  void run(int height) {
    if (height == 1)
      return sum(1);
    b.when(b.less(height - 1, steps.height), [&] { sum(height); }, [&] { run(height - 1); });
  }

private:
  void sum(int height) {
    int cells = height * shape.vectors;
    SmallVector<Type> types(cells, VectorType::get(b.machine.lanes, b.getF32Type()));
    Values carried = b.choose(
        b.less(steps.range.begin, 1), types, [&] { return loadStarts(height); },
        [&] { return reload(b, steps.sums, types[0], cells); });
    carried.push_back(b.pointer(steps.ahead));
    carried = b.loop(steps.range, carried, [&](const Index &step, ValueRange values) {
      Values next = addStep(height, step, values.drop_back());
      Address ahead{values.back()};
      for (int64_t i = 0; i < shape.prefetches; ++i)
        prefetch(b, b.advance(ahead, i * cacheLine));
      next.push_back(b.pointer(b.advance(ahead, steps.aheadStride)));
      return next;
    });
    spill(b, steps.sums, ValueRange(carried).drop_back());
  }

  Address locateLine(int64_t vector, const Index &line) {
    int64_t offset = vector * vectorBytes;
    return b.advance(steps.panels[offset / lineBytes],
                     (line - CrossedLayout::FirstTerm) * lineBytes + offset % lineBytes);
  }

  Values loadStarts(int height) {
    Values starts;
    for (int vector = 0; vector < shape.vectors; ++vector)
      starts.push_back(loadFloats(b, locateLine(vector, CrossedLayout::Starts)));
    for (int cell = shape.vectors; cell < height * shape.vectors; ++cell)
      starts.push_back(starts[cell % shape.vectors]);
    return starts;
  }

  Values addStep(int height, const Index &step, ValueRange sums) {
    Index term = step * termsPerStep, line = term + CrossedLayout::FirstTerm;
    Address terms = b.advance(steps.rows, term * floatBytes + CrossedLayout::rowTermsAt);
    // A single row, which reads several panels, waits for memory in any order.
    if (b.machine.emulatesDots || shape.mostRows == 1)
      return addPortableStep(height, terms, line, sums);
    CrossedStep crossed{.terms = b.pointer(terms),
                        .lines = b.pointer(locateLine(0, line)),
                        .vectors = shape.vectors,
                        .lineBytes = lineBytes,
                        .sums = sums};
    for (int row = 1; row < height; ++row)
      crossed.laterRows.push_back(b.i64(steps.rowBytes * row));
    return emitCrossedStep(b, crossed);
  }

  // The same arithmetic as CrossedStep's, in whatever order LLVM likes.
  Values addPortableStep(int height, Address terms, const Index &line, ValueRange sums) {
    auto add = [&](Value x, Value y) -> Value { return arith::AddFOp::create(b, x, y); };
    Values next;
    for (int number = 0; number < height; ++number) {
      Values row;
      for (int64_t place = 0; place < termsPerStep; ++place)
        row.push_back(broadcast(b, b.advance(terms, steps.rowBytes * number + place * floatBytes)));
      for (int vector = 0; vector < shape.vectors; ++vector) {
        Values column;
        for (int64_t place = 0; place < termsPerStep; ++place)
          column.push_back(loadFloats(b, locateLine(vector, line + place)));
        Value plain = multiplyAdd(b, row[2], column[2], sums[next.size()]);
        Value first = add(row[0], column[1]), second = add(row[1], column[0]);
        next.push_back(multiplyAdd(b, first, second, plain));
      }
    }
    return next;
  }

  KernelBuilder &b;
  const Shape &shape;
  Steps steps;
  int64_t lineBytes, vectorBytes;
};

void callSteps(KernelBuilder &b, const Shape &shape, const Steps &steps) {
  b.call(shape.name(), steps.pack(b), [shape](KernelBuilder &inner, ValueRange arguments) {
    StepsEmitter(inner, shape, Steps::unpack(inner, arguments)).run(shape.mostRows);
  });
}

// One line for each step will do where many tiles share the prefetching, and a core whose other
// hardware thread is busy has no time for more instructions.
void sumSteps(TileAccess &access, const Steps &steps) {
  KernelBuilder &b = access.b;
  const Tile &tile = access.tile;
  auto sumPrefetching = [&](int lines) {
    callSteps(b, {tile.rows, tile.vectors, access.nest.crossing->layout.panel, lines}, steps);
  };
  if (tile.prefetches <= 1)
    return sumPrefetching(tile.prefetches);
  b.when(
      b.less(cacheLine, steps.aheadStride), [&] { sumPrefetching(tile.prefetches); },
      [&] { sumPrefetching(1); });
}

// As MicroKernel does for a long sum, but with the accumulators in memory.
void sumInSettledBlocks(TileAccess &access, const Steps &steps, int64_t length, Address totals) {
  KernelBuilder &b = access.b;
  auto type = VectorType::get(b.machine.lanes, b.getF32Type());
  auto forEachCell = [&](function_ref<void(Address sum, Address total)> body) {
    b.loop({0, steps.height * access.tile.vectors}, [&](const Index &cell) {
      Index offset = cell * getVectorBytes(type);
      body(b.advance(steps.sums, offset), b.advance(totals, offset));
    });
  };
  auto [first, last] = steps.range;
  b.when(b.less(first, 1), [&] {
    forEachCell([&](Address, Address total) { spill(b, total, b.number(type, -0.0)); });
  });
  b.loop({first / length, ceilDiv(last, length)}, [&](const Index &number) {
    Index end = (number + 1) * length;
    Steps block = steps;
    block.range = {max(number * length, first), min(end, last)};
    block.ahead = b.advance(steps.ahead, (block.range.begin - first) * steps.aheadStride);
    sumSteps(access, block);
    b.when(b.less(end - 1, last), [&] {
      forEachCell([&](Address sumAt, Address totalAt) {
        Value sum = loadFloats(b, sumAt), total = loadFloats(b, totalAt);
        settle(b, total, sum);
        spill(b, sumAt, sum);
        spill(b, totalAt, total);
      });
    });
  });
  b.when(b.less(access.nest.crossing->layout.steps() - 1, last), [&] {
    forEachCell([&](Address sumAt, Address totalAt) {
      Value sum = loadFloats(b, sumAt), total = loadFloats(b, totalAt);
      spill(b, sumAt, arith::AddFOp::create(b, total, sum).getResult());
    });
  });
}

} // namespace

Address sumCrossedTile(TileAccess &access, ArrayRef<Cell> firstRow) {
  KernelBuilder &b = access.b;
  const Tile &tile = access.tile;
  const NestPlan &plan = access.plan;
  const CrossedLayout &layout = access.nest.crossing->layout;
  auto keep = [&](Address betweenDepthBlocks) {
    return plan.depthBlocks > 1
               ? betweenDepthBlocks
               : allocateOnStack(b, floatBytes * tile.rows * tile.vectors * plan.lanes);
  };
  int64_t length = layout.steps() / plan.depthBlocks;
  Steps steps{.rows = tile.preparedRows,
              .rowBytes = layout.rowBytes(),
              .height = tile.height,
              .range = {tile.depthBlock * length, (tile.depthBlock + 1) * length},
              .sums = keep(tile.partials),
              .ahead = tile.prefetches ? tile.prefetchStart : tile.preparedRows,
              .aheadStride = tile.prefetchStride * tile.prefetches};
  for (size_t cell = 0; cell < firstRow.size(); cell += layout.panel / plan.lanes)
    steps.panels.push_back(access.addressOf(access.nest.panels->access, firstRow[cell]));
  if (plan.sumBlocks)
    sumInSettledBlocks(access, steps, plan.sumBlocks->length, keep(tile.totals));
  else
    sumSteps(access, steps);
  return steps.sums;
}

Values finishCrossedSums(TileAccess &access, const Index &number, ArrayRef<Cell> cells,
                         ValueRange sums) {
  KernelBuilder &b = access.b;
  const Nest &nest = access.nest;
  const CrossedLayout &layout = nest.crossing->layout;
  Address row = b.advance(access.tile.preparedRows, number * layout.rowBytes());
  Value excess = broadcast(b, b.advance(row, CrossedLayout::rowExcessAt));
  Value rowScale = broadcast(b, b.advance(row, CrossedLayout::rowScaleAt));
  int64_t scalesAt = (CrossedLayout::Scales - CrossedLayout::FirstTerm) * layout.lineBytes();
  Values finished;
  for (auto [cell, sum] : llvm::zip_equal(cells, sums)) {
    Address scales = b.advance(access.addressOf(nest.panels->access, cell), scalesAt);
    Value scale = arith::MulFOp::create(b, rowScale, loadFloats(b, scales));
    Value initial = b.splat(access.read(nest.initials[0], cell), b.machine.lanes);
    finished.push_back(multiplyAdd(b, arith::SubFOp::create(b, sum, excess), scale, initial));
  }
  return finished;
}

} // namespace mlc
