// The kernel for pruned weights; weights/pruned.h describes its method.
#include "compiler/plan/pruned.h"
#include "compiler/emit/fast_math.h"
#include "compiler/sparse/kernels/kernel.h"
#include "compiler/weights/pruned.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

using Values = KernelBuilder::Values;

constexpr int64_t streamAhead = 1024;

class PrunedEmitter {
public:
  explicit PrunedEmitter(const Kernel &kernel)
      : kernel(kernel), spec(kernel.spec), b(kernel.b), lanes(b.machine.lanes), shape(spec),
        vectorBytes(lanes * floatBytes), rowBytes(shape.format.prunedRows * floatBytes),
        rows(kernel.sizeOf(spec.rows)) {}

  void emit() {
    Range own = share(ceilDiv(rows, shape.format.prunedRows) * shape.panels, kernel.piece.number,
                      kernel.piece.count);
    b.forEachRun(own, shape.panels, [&](const Index &tile, const Range &panels) {
      Index first = tile * shape.format.prunedRows;
      Index vectors = ceilDiv(min(rows - first, shape.format.prunedRows), lanes);
      transposeInput(first, vectors);
      b.loop(panels, [&](const Index &panel) {
        std::optional<int64_t> known;
        if (rows.isConstant())
          known = rows.constant();
        multiply(panel, vectors, getTileWidths(shape.format, known));
        b.loop({0, vectors}, [&](const Index &vector) { finish(panel, first, vector); });
      });
    });
  }

private:
  Address scratch(const Index &offset) { return b.advance(kernel.piece.scratch, offset); }
  Value loadVector(Address at) {
    return load(b, at, b.getF32Type(), Lanes::all(lanes), floatBytes);
  }
  void storeVector(Value value, Address at) { store(b, value, at, Lanes::all(lanes), floatBytes); }
  Value zeros() { return b.number(VectorType::get(lanes, b.getF32Type()), 0); }

  // Moves `point` to one of the vectors that `loops` are cut into, and returns its lanes.
  Lanes placeVector(Point &point, ArrayRef<unsigned> loops, const Index &vector) {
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
          b.loop({0, shape.depth / lanes}, zeros(), [&](const Index &part, ValueRange so) {
            Point point(kernel.sizes.size());
            Lanes active = placeVector(point, spec.depth, part);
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
                          b.advance(column, (part * lanes + static_cast<int64_t>(i)) * rowBytes));
              taint = multiplyAdd(b, line, zeros(), taint);
            }
            return Values{arith::AddFOp::create(b, so[0], taint)};
          });
      storeVector(start[0], b.advance(column, shape.start));
    });
  }

  Index roundUpToWidth(const Index &vectors) {
    Index result = shape.vectors;
    SmallVector<int64_t> widths = getTileWidths(shape.format, std::nullopt);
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
    b.loop({0, shape.format.panel},
           [&](const Index &column) { storeRow(start, scratch(column * rowBytes + shape.sums)); });

    pruned::Panel stored = pruned::loadPanel(b, kernel.storage, panel);
    b.loop({0, stored.segments}, b.i64(stored.start), [&](const Index &, ValueRange carried) {
      Index position = b.toIndex(carried[0]);
      prefetch(b, b.advance(b.advance(kernel.storage, position), streamAhead));
      pruned::Segment segment = pruned::loadSegment(b, kernel.storage, position);
      Address block = scratch(segment.block),
              sums = scratch(segment.column * rowBytes + shape.sums);
      auto addTerm = [&](const Index &i, ValueRange partial) {
        pruned::Term term = pruned::loadTerm(b, kernel.storage, position, i);
        Value weight = b.splat(term.weight, lanes);
        Values next = loadRow(b.advance(block, term.row), width);
        for (auto [value, sum] : llvm::zip(next, partial))
          value = multiplyAdd(b, value, weight, sum);
        return next;
      };
      storeRow(b.loop({0, segment.terms}, loadRow(sums, width), addTerm), sums);
      return Values{b.i64(segment.end)};
    });
  }

  // Transposes one vector of rows back, and stores them through the epilogue.
  void finish(const Index &panel, const Index &firstRow, const Index &vector) {
    int64_t perPanel = shape.format.panel / lanes, lineBytes = shape.format.panel * floatBytes;
    Range squares{0, min(shape.columns / lanes - panel * perPanel, perPanel)};
    b.loop(squares, [&](const Index &part) {
      Address from = scratch(part * lanes * rowBytes + vector * vectorBytes + shape.sums);
      Values square;
      for (int64_t i = 0; i < lanes; ++i)
        square.push_back(loadVector(b.advance(from, i * rowBytes)));
      transpose(b, square);
      for (int64_t i = 0; i < lanes; ++i)
        storeVector(square[i], scratch(part * vectorBytes + i * lineBytes + shape.rowsOfSums));
    });
    Index first = firstRow + vector * lanes;
    b.loop({0, min(rows - first, lanes)}, [&](const Index &row) {
      Point point(kernel.sizes.size());
      kernel.place(point, spec.rows, first + row);
      b.loop(squares, [&](const Index &part) {
        Lanes active = placeVector(point, spec.columns, panel * perPanel + part);
        kernel.finish(loadVector(scratch(row * lineBytes + part * vectorBytes + shape.rowsOfSums)),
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

PrunedShape::PrunedShape(const KernelSpec &spec)
    : format(spec.getPrunedFormat()), vectors(format.prunedRows / format.lanes) {
  auto padded = [&](ArrayRef<unsigned> loops) {
    auto size = static_cast<int64_t>(llvm::alignTo(spec.sizes[loops.back()], format.lanes));
    for (unsigned loop : loops.drop_back())
      size *= spec.sizes[loop];
    return size;
  };
  depth = padded(spec.depth);
  columns = padded(spec.columns);
  panels = llvm::divideCeilSigned(columns, format.panel);
  sums = depth * format.prunedRows * floatBytes;
  rowsOfSums = sums + format.panel * format.prunedRows * floatBytes;
  start = rowsOfSums + format.panel * format.lanes * floatBytes;
  scratchBytes = start + format.prunedRows * floatBytes;
}

void emitPruned(const Kernel &kernel) { PrunedEmitter(kernel).emit(); }

} // namespace mlc::sparse
