#include "compiler/emit/sums.h"

#include "compiler/support/sums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlc {

using Values = KernelBuilder::Values;

void settle(KernelBuilder &b, Value &total, Value &accumulator) {
  Value before = std::exchange(total, arith::AddFOp::create(b, total, accumulator));
  Value lost = arith::SubFOp::create(b, accumulator, arith::SubFOp::create(b, total, before));
  // An infinite total must not meet the opposite infinity, or NaN, in what is left.
  Value isFinite =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, math::AbsFOp::create(b, lost),
                            b.number(lost.getType(), INFINITY));
  accumulator = arith::SelectOp::create(b, isFinite, lost, b.number(lost.getType(), 0));
}

Values sumInBlocks(KernelBuilder &b, const Range &range, ValueRange sums,
                   function_ref<Values(Index, ValueRange)> body) {
  size_t count = sums.size();
  // The accumulators are carried first, and then their totals.
  auto addBlock = [&](const Index &block, ValueRange carried) {
    Index first = range.begin + block * sumBlock;
    Values next =
        b.loop({first, min(first + sumBlock, range.end)}, carried.take_front(count), body);
    llvm::append_range(next, carried.take_back(count));
    for (size_t i = 0; i < count; ++i)
      settle(b, next[count + i], next[i]);
    return next;
  };
  auto addBlocks = [&] {
    Values carried = sums;
    for (Value sum : sums)
      carried.push_back(b.number(sum.getType(), -0.0));
    carried = b.loop({0, ceilDiv(range.size(), sumBlock)}, carried, addBlock);
    return llvm::map_to_vector(llvm::seq(count), [&](size_t i) -> Value {
      return arith::AddFOp::create(b, carried[count + i], carried[i]);
    });
  };
  return b.choose(b.less(sumBlock, range.size()), sums.getTypes(), addBlocks,
                  [&] { return b.loop(range, sums, body); });
}

} // namespace mlc
