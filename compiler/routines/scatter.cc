// A scatter's trailing axes on which no position depends make rows, which run in vectors. Each
// element of the output belongs to one piece, which gives it its values in their order.
#include "compiler/routines/kernels.h"
#include "routines/routines.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {
namespace {

// A piece picks its own out of so many rows at a time, so that their loads can overlap.
constexpr int64_t rowsAtOnce = 256;
// A row of so many elements takes as long as finding out whose it is.
constexpr int64_t elementsPerLook = 8;

class ScatterKernel : public RoutineKernel {
public:
  explicit ScatterKernel(RoutineOperands &operands)
      : RoutineKernel(operands), op(cast<routine::ScatterOp>(operands.routine)),
        positions(op.getInputs().drop_front()), sizes(operands.sizesOf(op.getInputs()[0])),
        outerAxes(sizes.size()) {
    auto isInRow = [&](size_t axis) {
      auto changes = [&](Value tensor) { return RoutineOperands::changesAlong(tensor, axis); };
      return sizes[axis].is(1) || (findInOutput(axis) && llvm::none_of(positions, changes));
    };
    while (outerAxes > 0 && isInRow(outerAxes - 1))
      --outerAxes;
    for (size_t axis = outerAxes; axis < sizes.size(); ++axis)
      if (!sizes[axis].is(1))
        laneAxis = axis;
    // Pieces that shared the last axis finely would write to the same cache lines.
    for (size_t axis = 0; axis < outerAxes && !sharedAxis; ++axis)
      if (findInOutput(axis) && sizes[axis].estimate() >= (axis + 1 < sizes.size() ? 2 : cacheLine))
        sharedAxis = axis;
  }

  Work measure() override {
    constexpr int64_t cyclesPerRow = 4, elementsPerCycle = 4;
    Index cycles = product(outerSizes()) * (rowSize() / elementsPerCycle + cyclesPerRow);
    if (sharedAxis)
      return describeWork(cycles, sizes[*sharedAxis]);
    if (!picksRows())
      return describeWork(cycles, 1);
    return describeWork(cycles, rowSize() / elementsPerLook, (rowsAtOnce + 1) * sizeof(int64_t));
  }

  std::string emit(const Piece &piece) override {
    if (picksRows())
      pickRows(piece);
    else
      walkOuterAxes({}, piece);
    return laneAxis ? "scatter of rows" : "scatter";
  }

private:
  ArrayRef<Index> outerSizes() const { return ArrayRef(sizes).take_front(outerAxes); }
  Index rowSize() const { return product(ArrayRef(sizes).drop_front(outerAxes)); }
  bool picksRows() const {
    return !sharedAxis && !positions.empty() && rowSize().estimate() >= 2 * elementsPerLook;
  }

  // The output's axis that follows this one of the values, or the first that is `byPosition`.
  std::optional<size_t> findInOutput(int64_t axis) {
    const int64_t *found = llvm::find(op.getAxes(), axis);
    return found == op.getAxes().end() ? std::nullopt
                                       : std::optional<size_t>(found - op.getAxes().begin());
  }

  Value isWithin(const Index &index, const Range &range) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, b.i64(index - range.begin),
                                 b.i64(range.size()));
  }

  Coordinates startOf(Coordinates row) const {
    row.resize(sizes.size());
    return row;
  }

  void walkOuterAxes(const Coordinates &row, const Piece &piece) {
    size_t axis = row.size();
    if (axis == outerAxes)
      return scatterRow(row);
    b.loop(axis == sharedAxis ? share(sizes[axis], piece.number, piece.count)
                              : Range{0, sizes[axis]},
           [&](const Index &i) {
             Coordinates next = row;
             next.push_back(i);
             walkOuterAxes(next, piece);
           });
  }

  // Each piece owns a range of the first position, and looks at that of every row.
  void pickRows(const Piece &piece) {
    Index rows = rowSize().isConstant() ? product(outerSizes())
                                        : b.select(b.less(0, rowSize()), product(outerSizes()), 0);
    Range own =
        share(operands.output.sizes[*findInOutput(routine::byPosition)], piece.number, piece.count);
    auto entry = [&](const Index &i) { return b.advance(piece.scratch, i * sizeof(int64_t)); };
    b.loop({0, ceilDiv(rows, rowsAtOnce)}, [&](const Index &round) {
      Range candidates{round * rowsAtOnce, min((round + 1) * rowsAtOnce, rows)};
      Values picked =
          b.loop(candidates, b.i64(0), [&](const Index &row, ValueRange count) -> Values {
            Value position = operands.read(positions[0], {startOf(delinearize(row, outerSizes()))});
            store(b, b.i64(row), entry(b.toIndex(count[0])));
            return {b.i64(b.toIndex(count[0]) + b.countIf(isWithin(b.toIndex(position), own)))};
          });
      b.loop({0, b.toIndex(picked[0])}, [&](const Index &i) {
        scatterRow(delinearize(b.toIndex(load(b, entry(i), b.getI64Type())), outerSizes()));
      });
    });
  }

  void scatterRow(const Coordinates &row) {
    b.when(b.less(0, rowSize()), [&] {
      Values given = operands.readEach(positions, {startOf(row)});
      Value isInside = b.constant(b.getBoolAttr(true)), *next = given.begin();
      Coordinates target;
      for (auto [axis, size] : llvm::zip_equal(op.getAxes(), operands.output.sizes)) {
        target.push_back(axis == routine::byPosition ? b.toIndex(*next++) : 0);
        if (axis == routine::byPosition)
          isInside = b.both(isInside, isWithin(target.back(), {0, size}));
      }
      b.when(isInside, [&] { walkRow(row, target); });
    });
  }

  void walkRow(Coordinates point, const Coordinates &target) {
    size_t axis = point.size();
    if (axis == sizes.size())
      return combine({point}, target);
    point.emplace_back();
    if (axis != laneAxis)
      return b.loop({0, sizes[axis]},
                    [&](const Index &i) { walkRow(with(point, axis, i), target); });
    b.forEachVector(sizes[axis], b.machine.lanes, [&](const Index &first, const Lanes &lanes) {
      combine({startOf(with(point, axis, first)), axis, lanes}, target);
    });
  }

  void combine(const Run &values, const Coordinates &target) {
    Run elements{target, laneAxis ? *findInOutput(*laneAxis) : 0, values.lanes};
    for (auto [axis, index] : llvm::zip_equal(op.getAxes(), elements.first))
      if (axis != routine::byPosition)
        index = values.first[axis];
    Value value = operands.read(op.getInputs()[0], values);
    operands.write(operands.apply(operands.readOutput(elements), value, values.lanes)[0], elements);
  }

  routine::ScatterOp op;
  ValueRange positions;
  // Of the values.
  Coordinates sizes;
  size_t outerAxes;
  // The last of a row's axes, and an outer one that the pieces can divide among them.
  std::optional<size_t> laneAxis, sharedAxis;
};

} // namespace

std::unique_ptr<RoutineKernel> createScatterKernel(RoutineOperands &operands) {
  return std::make_unique<ScatterKernel>(operands);
}

} // namespace mlc
