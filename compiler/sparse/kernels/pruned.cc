// The kernel for pruned weights; pruned_weight.h describes its plan and the packed bytes.
#include "compiler/kernels/emit/fast_math.h"
#include "compiler/sparse/kernels/kernel.h"
#include "compiler/sparse/kernels/pruned_weight.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

using Values = KernelBuilder::Values;

constexpr int64_t floatBytes = sizeof(float);
constexpr int64_t streamAhead = 1024;

class PrunedEmitter {
public:
  explicit PrunedEmitter(const Kernel &kernel)
      : kernel(kernel), spec(kernel.spec), b(kernel.b), lanes(b.machine.lanes), shape(spec, lanes),
        vectorBytes(lanes * floatBytes), rowBytes(shape.tileRows * floatBytes),
        rows(kernel.sizeOf(spec.rows)) {}

  void emit() {
    Range own = share(ceilDiv(rows, shape.tileRows) * shape.panels, kernel.piece, kernel.pieces);
    b.forEachRun(own, shape.panels, [&](const Index &tile, const Range &panels) {
      Index first = tile * shape.tileRows;
      Index vectors = ceilDiv(min(rows - first, shape.tileRows), lanes);
      transposeInput(first, vectors);
      b.loop(panels, [&](const Index &panel) {
        std::optional<int64_t> known;
        if (rows.isConstant())
          known = rows.constant();
        multiply(panel, vectors, getTileWidths(shape.vectors, known, lanes));
        b.loop({0, vectors}, [&](const Index &vector) { finish(panel, first, vector); });
      });
    });
  }

private:
  Address scratch(const Index &offset) { return b.advance(kernel.scratch, offset); }
  Value loadVector(Address at) {
    return load(b, at, b.getF32Type(), Lanes::all(lanes), floatBytes);
  }
  void storeVector(Value value, Address at) { store(b, value, at, Lanes::all(lanes), floatBytes); }
  Value zeros() { return b.number(VectorType::get(lanes, b.getF32Type()), 0); }

  Index loadUnsigned(Address at, unsigned bits) {
    Value narrow = load(b, at, b.getIntegerType(bits));
    return b.toIndex(bits == 64 ? narrow : arith::ExtUIOp::create(b, b.getI64Type(), narrow));
  }

  // Moves `point` to one of the vectors that `loops` are cut into, and returns its lanes.
  Lanes placeVector(Point &point, ArrayRef<int64_t> loops, const Index &vector) {
    const Index &size = kernel.sizes[loops.back()];
    Index perRun = ceilDiv(size, lanes);
    kernel.place(point, loops.drop_back(), vector / perRun);
    point[loops.back()] = (loops.size() == 1 ? vector : vector % perRun) * lanes;
    if (size.constant() % lanes == 0)
      return Lanes::all(lanes);
    return {lanes, min(size - point[loops.back()], lanes)};
  }

  // Fills the tile. A dense product would spread a NaN or an infinity through the zero weights, so
  // each row's sums start from zero times all of its elements.
  void transposeInput(const Index &first, const Index &vectors) {
    const View &x = kernel.factors.front();
    // Vectors without rows are still computed by the narrowest loop that holds the rest.
    b.loop({0, rows.isConstant() ? vectors : roundUpToWidth(vectors)}, [&](const Index &vector) {
      SmallVector<Address> starts;
      for (int lane = 0; lane < lanes; ++lane) {
        Point point(kernel.sizes.size());
        kernel.place(point, spec.rows, min(first + vector * lanes + lane, rows - 1));
        starts.push_back(kernel.addressOf(x, point));
      }
      Address column = scratch(vector * vectorBytes);
      Values start =
          b.loop({0, shape.depth / lanes}, zeros(), [&](const Index &group, ValueRange so) {
            Point point(kernel.sizes.size());
            Lanes active = placeVector(point, spec.depth, group);
            Values square;
            for (Address base : starts) {
              View row = x;
              row.base = base;
              Value loaded = b.splat(load(b, kernel.addressOf(row, point), x.element, active,
                                          x.strides[spec.depth.back()]),
                                     lanes);
              square.push_back(active.isFull() ? loaded
                                               : arith::SelectOp::create(b, laneMask(b, active),
                                                                         loaded, zeros()));
            }
            transpose(b, square);
            Value taint = zeros();
            for (auto [i, line] : llvm::enumerate(square)) {
              storeVector(line,
                          b.advance(column, (group * lanes + static_cast<int64_t>(i)) * rowBytes));
              taint = multiplyAdd(b, line, zeros(), taint);
            }
            return Values{arith::AddFOp::create(b, so[0], taint)};
          });
      storeVector(start[0], b.advance(column, shape.start));
    });
  }

  Index roundUpToWidth(const Index &vectors) {
    Index result = shape.vectors;
    std::vector<int64_t> widths = getTileWidths(shape.vectors, std::nullopt, lanes);
    for (int64_t width : llvm::reverse(widths))
      result = b.select(b.less(width, vectors), result, width);
    return result;
  }

  void multiply(const Index &panel, const Index &vectors, ArrayRef<int64_t> widths) {
    if (widths.size() == 1)
      return multiply(panel, widths.front());
    b.when(
        b.less(widths.front(), vectors), [&] { multiply(panel, vectors, widths.drop_front()); },
        [&] { multiply(panel, widths.front()); });
  }

  Values loadRow(Address at, int64_t width) {
    return llvm::map_to_vector(
        llvm::seq(width), [&](int64_t i) { return loadVector(b.advance(at, i * vectorBytes)); });
  }

  void storeRow(ValueRange row, Address at) {
    for (auto [i, value] : llvm::enumerate(row))
      storeVector(value, b.advance(at, static_cast<int64_t>(i) * vectorBytes));
  }

  void multiply(const Index &panel, int64_t width) {
    Values start = loadRow(scratch(shape.start), width);
    b.loop({0, shape.panelColumns},
           [&](const Index &column) { storeRow(start, scratch(column * rowBytes + shape.sums)); });

    Address extent = b.advance(kernel.storage, panel * 2 * sizeof(int64_t));
    Value begin = b.i64(loadUnsigned(extent, 64));
    Index segments = loadUnsigned(b.advance(extent, sizeof(int64_t)), 64);
    b.loop({0, segments}, begin, [&](const Index &, ValueRange position) {
      Address segment = b.advance(kernel.storage, b.toIndex(position[0]));
      prefetch(b, b.advance(segment, streamAhead));
      Address block = scratch(loadUnsigned(b.advance(segment, offsetof(Segment, block)), 32));
      Index column = loadUnsigned(b.advance(segment, offsetof(Segment, column)), 16);
      Index terms = loadUnsigned(b.advance(segment, offsetof(Segment, terms)), 16);
      Address sums = scratch(column * rowBytes + shape.sums);
      auto addTerm = [&](const Index &i, ValueRange partial) {
        Address term = b.advance(segment, i * sizeof(Term) + sizeof(Segment));
        Index row = loadUnsigned(b.advance(term, offsetof(Term, row)), 16);
        Value weight =
            b.splat(load(b, b.advance(term, offsetof(Term, weight)), b.getF32Type()), lanes);
        Values next = loadRow(b.advance(block, row * termUnit), width);
        for (auto [value, sum] : llvm::zip(next, partial))
          value = multiplyAdd(b, value, weight, sum);
        return next;
      };
      storeRow(b.loop({0, terms}, loadRow(sums, width), addTerm), sums);
      return Values{b.i64(b.toIndex(position[0]) + terms * sizeof(Term) + sizeof(Segment))};
    });
  }

  // Transposes one vector of rows back, and stores them through the epilogue.
  void finish(const Index &panel, const Index &firstRow, const Index &vector) {
    int64_t perPanel = shape.panelColumns / lanes, lineBytes = shape.panelColumns * floatBytes;
    Range groups{0, min(shape.columns / lanes - panel * perPanel, perPanel)};
    b.loop(groups, [&](const Index &group) {
      Address from = scratch(group * lanes * rowBytes + vector * vectorBytes + shape.sums);
      Values square;
      for (int64_t i = 0; i < lanes; ++i)
        square.push_back(loadVector(b.advance(from, i * rowBytes)));
      transpose(b, square);
      for (int64_t i = 0; i < lanes; ++i)
        storeVector(square[i], scratch(group * vectorBytes + i * lineBytes + shape.rowsOfSums));
    });
    Index first = firstRow + vector * lanes;
    b.loop({0, min(rows - first, lanes)}, [&](const Index &row) {
      Point point(kernel.sizes.size());
      kernel.place(point, spec.rows, first + row);
      b.loop(groups, [&](const Index &group) {
        Lanes active = placeVector(point, spec.columns, panel * perPanel + group);
        kernel.finish(loadVector(scratch(row * lineBytes + group * vectorBytes + shape.rowsOfSums)),
                      point, active);
      });
    });
  }

  const Kernel &kernel;
  const KernelSpec &spec;
  KernelBuilder &b;
  int lanes;
  PrunedShape shape;
  int64_t vectorBytes;
  int64_t rowBytes;
  Index rows;
};

} // namespace

PrunedShape::PrunedShape(const KernelSpec &spec, int lanes)
    : vectors(spec.parameters.end()[-2]), panelColumns(spec.parameters.back()),
      tileRows(vectors * lanes) {
  auto padded = [&](ArrayRef<int64_t> loops) {
    auto size = static_cast<int64_t>(llvm::alignTo(spec.parameters[loops.back()], lanes));
    for (int64_t loop : loops.drop_back())
      size *= spec.parameters[loop];
    return size;
  };
  depth = padded(spec.depth);
  columns = padded(spec.columns);
  panels = llvm::divideCeilSigned(columns, panelColumns);
  sums = depth * tileRows * floatBytes;
  rowsOfSums = sums + panelColumns * tileRows * floatBytes;
  start = rowsOfSums + panelColumns * lanes * floatBytes;
  scratchBytes = start + tileRows * floatBytes;
}

void emitPruned(const Kernel &kernel) { PrunedEmitter(kernel).emit(); }

} // namespace mlc::sparse
