#include "compiler/support/sums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlc {

// Whether `op` gives one of the `partial` sums, with at most a term added.
static bool continuesSum(Operation *op, const SetVector<Value> &partial) {
  auto isPartial = [&](Value value) { return partial.contains(value); };
  auto count = llvm::count_if(op->getOperands(), isPartial);
  if (isa<arith::SelectOp>(op))
    return count == 2;
  return count == 1 &&
         (isa<arith::AddFOp>(op) || (isa<arith::SubFOp>(op) && isPartial(op->getOperand(0))) ||
          (isa<math::FmaOp>(op) && isPartial(op->getOperand(2))));
}

bool isSum(Block &body, unsigned number) {
  Operation *yield = body.getTerminator();
  Value accumulator = body.getArguments().take_back(yield->getNumOperands())[number];
  if (!isa<FloatType>(accumulator.getType()))
    return false;
  SetVector<Value> partial;
  partial.insert(accumulator);
  for (Operation &op : body.without_terminator())
    if (continuesSum(&op, partial))
      partial.insert(op.getResult(0));
  auto staysInSum = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    return user == yield ? use.getOperandNumber() == number
                         : user->getNumResults() == 1 && partial.contains(user->getResult(0));
  };
  return partial.size() > 1 && partial.back() == yield->getOperand(number) &&
         llvm::all_of(partial,
                      [&](Value value) { return llvm::all_of(value.getUses(), staysInSum); });
}

} // namespace mlc
