#include "compiler/routines/records.h"

#include "compiler/constants/constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

using Values = KernelBuilder::Values;

constexpr int64_t wordBytes = sizeof(int64_t);

Records::Records(RoutineOperands &operands, const Index &positions)
    : operands(operands), b(operands.b) {
  bool isShort = positions.isConstant() && llvm::isInt<32>(positions.constant());
  types.push_back(b.getIntegerType(isShort ? 32 : 64));
  for (Value key : operands.routine->getOperands().drop_back())
    types.push_back(getElementTypeOrSelf(key));
  for (Type type : types)
    offsets.push_back(std::exchange(bytes, bytes + getElementBytes(type)));
  bytes = roundUp(bytes, wordBytes).constant();
}

Item Records::get(const Index &record) {
  Values fields;
  for (auto [type, offset] : llvm::zip_equal(types, offsets))
    fields.push_back(load(b, b.advance(base, record + offset), type));
  return {Values(ArrayRef(fields).drop_front()), b.toIndex(fields[0])};
}

void Records::put(const Item &item, const Index &record) {
  Value position = b.i64(item.position);
  if (position.getType() != types[0])
    position = arith::TruncIOp::create(b, types[0], position);
  store(b, position, b.advance(base, record));
  for (auto [key, offset] : llvm::zip_equal(item.keys, llvm::drop_begin(offsets)))
    store(b, key, b.advance(base, record + offset));
}

void Records::copy(const Index &from, const Index &to) {
  for (int64_t offset = 0; offset < bytes; offset += wordBytes)
    store(b, load(b, b.advance(base, from + offset), b.getI64Type()), b.advance(base, to + offset));
}

Value Records::precedes(const Item &x, const Item &y) {
  Value isEarlier = b.less(x.position, y.position), isAfter = operands.apply(y.keys, x.keys)[0];
  return b.either(operands.apply(x.keys, y.keys)[0], b.both(isEarlier, b.negate(isAfter)));
}

// No branch depends on the keys. It works from both ends at once, since each step has to wait for
// the one before it.
void Records::merge(const Index &begin, const Index &middle, const Index &end, const Index &to) {
  auto isBefore = [&](const Index &x, const Index &y) {
    return operands.apply(get(x).keys, get(y).keys)[0];
  };
  Values starts = {b.i64(begin), b.i64(middle), b.i64(middle - bytes), b.i64(end - bytes)};
  b.loop(
      {0, ceilDiv(end - begin, 2 * bytes)}, starts,
      [&](const Index &step, ValueRange at) -> Values {
        Index left = b.toIndex(at[0]), right = b.toIndex(at[1]);
        Index isRight = b.countIf(
            b.both(b.less(right, end), b.either(b.less(middle - 1, left), isBefore(right, left))));
        copy(left + (right - left) * isRight, to + step * bytes);

        Index lastLeft = b.toIndex(at[2]), lastRight = b.toIndex(at[3]);
        Index isLeft =
            b.countIf(b.both(b.less(begin - 1, lastLeft),
                             b.either(b.less(lastRight, middle), isBefore(lastRight, lastLeft))));
        copy(lastRight + (lastLeft - lastRight) * isLeft, to + (end - begin) - (step + 1) * bytes);
        return {b.i64(left + (1 - isRight) * bytes), b.i64(right + isRight * bytes),
                b.i64(lastLeft - isLeft * bytes), b.i64(lastRight - (1 - isLeft) * bytes)};
      });
}

Index Records::sort(const Index &list, const Index &spare, const Index &count) {
  Index length = count * bytes;
  auto hasSeveralRuns = [&](ValueRange state) { return b.less(b.toIndex(state[0]), length); };
  auto mergeRuns = [&](ValueRange state) -> Values {
    Index run = b.toIndex(state[0]), from = b.toIndex(state[1]), to = b.toIndex(state[2]);
    b.loop({0, ceilDiv(length, 2 * run)}, [&](const Index &pair) {
      Index first = pair * run * 2;
      merge(from + first, from + min(first + run, length), from + min(first + 2 * run, length),
            to + first);
    });
    return {b.i64(2 * run), state[2], state[1]};
  };
  return b.toIndex(
      b.loopWhile({b.i64(bytes), b.i64(list), b.i64(spare)}, hasSeveralRuns, mergeRuns)[1]);
}

} // namespace mlc
