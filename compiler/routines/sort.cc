// A line's items are gathered into a list, which is sorted and cut to the wanted number whenever it
// is full. From then on only those before its last can enter, and most are passed over in vectors.
//
// Threads share the lines. If those are few and long, each thread takes the items of a line that
// lie between two of a sample, and counts those before them.
#include "compiler/routines/kernels.h"
#include "compiler/routines/records.h"
#include "routines/routines.h"

using namespace mlir;

namespace mlc {
namespace {

// Each part reads the whole line, which beyond so many takes as long as its sorting.
constexpr int64_t mostParts = 8;
constexpr int64_t samplesPerPart = 128, shortestSharedLine = 8 * mostParts * samplesPerPart;
// A list holds twice the wanted items, and so many more.
constexpr int64_t leastRoom = 64;

class SortKernel : public RoutineKernel {
public:
  explicit SortKernel(RoutineOperands &operands)
      : RoutineKernel(operands), op(cast<routine::SortOp>(operands.routine)),
        axis(op.getAxis().getZExtValue()), lines(with(operands.output.sizes, axis, 1)),
        length(operands.sizesOf(op.getInputs()[0])[axis]), wanted(operands.output.sizes[axis]),
        full(min(length, 2 * wanted + leastRoom)), records(operands, length), lowerBound(0),
        upperBound(records.bytes), firstList(2 * records.bytes),
        secondList(firstList + (full + b.machine.lanes) * records.bytes) {}

  Work measure() override {
    constexpr int64_t cyclesPerSortedItem = 60;
    Index cycles = product(lines) * (length + full * cyclesPerSortedItem);
    return describeWork(cycles, product(lines) * countParts(mostParts), 2 * secondList);
  }

  std::string emit(const Piece &piece) override {
    records.base = piece.scratch;
    Index parts = countParts(clamp(piece.count / product(lines), 1, mostParts));
    b.when(b.less(0, wanted), [&] {
      b.loop(share(product(lines) * parts, piece.number, piece.count), [&](const Index &task) {
        line = delinearize(task / parts, lines);
        Index part = task % parts;
        b.when(b.less(1, parts), [&] { chooseBounds(part, parts); });
        sortPart(b.less(0, part), b.less(part + 1, parts));
      });
    });
    return wanted.isConstant() && wanted != length ? "top-k" : "sort";
  }

private:
  // What the loop over a line carries.
  struct Progress {
    Index list, count;
    // The items before the lower bound.
    Index passed;
    Value hasUpperBound;
  };

  Values pack(const Progress &p) {
    return {b.i64(p.list), b.i64(p.count), b.i64(p.passed), p.hasUpperBound};
  }
  Progress unpack(ValueRange values) {
    return {b.toIndex(values[0]), b.toIndex(values[1]), b.toIndex(values[2]), values[3]};
  }

  // One, unless the line is long and at least a quarter of it is wanted.
  Index countParts(const Index &possible) {
    return b.select(b.less(length, shortestSharedLine), 1,
                    b.select(b.less(4 * wanted, length), 1, possible));
  }

  Item read(const Index &position) {
    return {operands.readEach(op.getInputs(), {with(line, axis, position)}), position};
  }

  Index sortList(const Index &list, const Index &count) {
    return records.sort(list, firstList + secondList - list, count);
  }

  void chooseBounds(const Index &part, const Index &parts) {
    Index samples = parts * samplesPerPart;
    b.loop({0, samples}, [&](const Index &i) {
      records.put(read(i * length / samples), firstList + i * records.bytes);
    });
    Index sorted = sortList(firstList, samples);
    records.copy(sorted + part * samplesPerPart * records.bytes, lowerBound);
    records.copy(sorted + (part + 1) * samplesPerPart * records.bytes, upperBound);
  }

  void sortPart(Value hasLowerBound, Value hasUpperBound) {
    int lanes = b.machine.lanes;
    auto addVector = [&](const Index &vector, ValueRange carried) {
      Range positions{vector * lanes, min((vector + 1) * lanes, length)};
      Value isLast = b.less(length - 1, positions.end);
      Values next = b.choose(
          mayEnter(positions.begin, b.both(unpack(carried).hasUpperBound, b.negate(isLast))),
          carried.getTypes(),
          [&] {
            return b.loop(positions, carried, [&](const Index &position, ValueRange state) {
              return pack(add(read(position), unpack(state), hasLowerBound));
            });
          },
          [&] { return Values(carried); });
      return b.choose(
          b.either(isLast, b.less(full - 1, unpack(next).count)), carried.getTypes(),
          [&] { return pack(sortAndCut(unpack(next))); }, [&] { return next; });
    };
    Progress end = unpack(
        b.loop({0, ceilDiv(length, lanes)}, pack({firstList, 0, 0, hasUpperBound}), addVector));
    b.loop({0, min(end.count, wanted - end.passed)}, [&](const Index &i) {
      operands.write(b.i64(records.get(end.list + i * records.bytes).position),
                     {with(line, axis, end.passed + i)});
    });
  }

  // False only if `canTell`, and all of the vector from `first` on comes after the upper bound.
  Value mayEnter(const Index &first, Value canTell) {
    Lanes lanes = Lanes::all(b.machine.lanes);
    auto compare = [&]() -> Values {
      Values keys = operands.readEach(op.getInputs(), {with(line, axis, first), axis, lanes});
      Item bound = records.get(upperBound);
      auto test = [&](ValueRange x, ValueRange y) {
        return b.splat(operands.apply(x, y, lanes)[0], lanes.count);
      };
      return b.choose(
          b.less(bound.position, first), b.getI1Type(),
          [&] { return Values{b.any(test(keys, bound.keys))}; },
          [&] { return Values{b.any(b.negate(test(bound.keys, keys)))}; });
    };
    return b.choose(canTell, b.getI1Type(), compare,
                    [&] { return Values{b.constant(b.getBoolAttr(true))}; })[0];
  }

  // An item that does not enter is overwritten by the next.
  Progress add(const Item &item, Progress p, Value hasLowerBound) {
    auto precedes = [&](Value hasBound, const Index &bound, bool otherwise) {
      return b.choose(
          hasBound, b.getI1Type(),
          [&] { return Values{records.precedes(item, records.get(bound))}; },
          [&] { return Values{b.constant(b.getBoolAttr(otherwise))}; })[0];
    };
    records.put(item, p.list + p.count * records.bytes);
    Value isPassed = precedes(hasLowerBound, lowerBound, false);
    Value enters = b.both(b.negate(isPassed), precedes(p.hasUpperBound, upperBound, true));
    p.count = p.count + b.countIf(enters);
    p.passed = p.passed + b.countIf(isPassed);
    return p;
  }

  Progress sortAndCut(Progress p) {
    p.list = sortList(p.list, p.count);
    Value isCut = b.less(wanted, p.count);
    b.when(isCut, [&] { records.copy(p.list + (wanted - 1) * records.bytes, upperBound); });
    return {p.list, min(p.count, wanted), p.passed, b.either(p.hasUpperBound, isCut)};
  }

  routine::SortOp op;
  size_t axis;
  Coordinates lines, line;
  Index length, wanted;
  // The count at which the list is sorted and cut.
  Index full;
  Records records;
  Index lowerBound, upperBound, firstList, secondList;
};

} // namespace

std::unique_ptr<RoutineKernel> createSortKernel(RoutineOperands &operands) {
  return std::make_unique<SortKernel>(operands);
}

} // namespace mlc
