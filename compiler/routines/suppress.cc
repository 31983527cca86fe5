// Threads take turns at the rows. An item meets the kept ones a vector at a time, until one
// conflicts with it.
#include "compiler/constants/constants.h"
#include "compiler/routines/kernels.h"
#include "routines/routines.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {
namespace {

class SuppressKernel : public RoutineKernel {
public:
  explicit SuppressKernel(RoutineOperands &operands)
      : RoutineKernel(operands), op(cast<routine::SuppressOp>(operands.routine)),
        fields(op.getInputs().drop_front(2)), rows(operands.output.sizes[0]),
        width(operands.output.sizes[1]),
        limit(clamp(b.toIndex(operands.scalar(op.getInputs()[0])), 0, width)),
        listBytes(roundUp(limit + 1, b.machine.lanes) * sizeof(int64_t)) {}

  Work measure() override {
    constexpr int64_t cyclesPerItem = 40;
    return describeWork(rows * width * cyclesPerItem, rows, listBytes * std::ssize(fields));
  }

  std::string emit(const Piece &piece) override {
    scratch = piece.scratch;
    b.loop({0, ceilDiv(rows - piece.number, piece.count)},
           [&](const Index &turn) { suppress(turn * piece.count + piece.number); });
    return "suppress";
  }

private:
  void suppress(const Index &row) {
    Index entering = min(b.toIndex(operands.read(op.getInputs()[1], {{row}})), width);
    auto hasMore = [&](ValueRange state) {
      return b.both(b.less(b.toIndex(state[0]), entering), b.less(b.toIndex(state[1]), limit));
    };
    Values end = b.loopWhile({b.i64(0), b.i64(0)}, hasMore, [&](ValueRange state) -> Values {
      Index i = b.toIndex(state[0]), kept = b.toIndex(state[1]);
      Values item = operands.readEach(fields, {{row, i}});
      Value isKept = b.negate(conflicts(item, kept));
      // One that is not kept is overwritten by the next.
      for (auto [field, value] : llvm::enumerate(item))
        store(b, value, keptAt(field, kept));
      operands.write(isKept, {{row, i}});
      return {b.i64(i + 1), b.i64(kept + b.countIf(isKept))};
    });
    b.loop({b.toIndex(end[0]), width},
           [&](const Index &i) { operands.write(b.constant(b.getBoolAttr(false)), {{row, i}}); });
  }

  Address keptAt(size_t field, const Index &i) {
    int64_t bytes = getElementBytes(getElementTypeOrSelf(fields[field]));
    return b.advance(scratch, listBytes * static_cast<int64_t>(field) + i * bytes);
  }

  Value conflicts(ValueRange item, const Index &kept) {
    int lanes = b.machine.lanes;
    auto isOpen = [&](ValueRange state) {
      return b.both(b.less(b.toIndex(state[0]), kept), b.negate(state[1]));
    };
    auto compare = [&](ValueRange state) -> Values {
      Index first = b.toIndex(state[0]);
      Values others;
      for (auto [field, value] : llvm::enumerate(item))
        others.push_back(load(b, keptAt(field, first), value.getType(), Lanes::all(lanes),
                              getElementBytes(value.getType())));
      Value meets = b.splat(operands.apply(item, others, Lanes::all(lanes))[0], lanes);
      Value isThere = laneMask(b, {lanes, min(kept - first, lanes)});
      return {b.i64(first + lanes), b.any(b.both(meets, isThere))};
    };
    return b.loopWhile({b.i64(0), b.constant(b.getBoolAttr(false))}, isOpen, compare)[1];
  }

  routine::SuppressOp op;
  ValueRange fields;
  Index rows, width, limit;
  // Scratch holds a list of the kept items for each field.
  Index listBytes;
  Address scratch;
};

} // namespace

std::unique_ptr<RoutineKernel> createSuppressKernel(RoutineOperands &operands) {
  return std::make_unique<SuppressKernel>(operands);
}

} // namespace mlc
