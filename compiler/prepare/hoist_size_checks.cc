#include "compiler/prepare/steps.h"
#include "compiler/support/assertions.h"
#include "compiler/support/speculation.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace mlc {
namespace {

bool computesOrComparesSizes(Operation *op) {
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    auto compare = getCondition(check).getDefiningOp<arith::CmpIOp>();
    return compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
           compare.getLhs().getType().isIndex();
  }
  auto isInteger = [](Type type) { return type.isIntOrIndex(); };
  return op->getNumRegions() == 0 && op->getNumResults() == 1 &&
         isInteger(op->getResult(0).getType()) &&
         (isa<tensor::DimOp>(op) || llvm::all_of(op->getOperandTypes(), isInteger)) &&
         canSpeculate(op);
}

// The block becomes groups, each of an operation that stays and those that wait only for it.
void hoistWithin(Block &block) {
  SmallVector<Operation *> lastOfGroup = {nullptr};
  DenseMap<Operation *, size_t> groupOf;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!computesOrComparesSizes(&op)) {
      groupOf[&op] = lastOfGroup.size();
      lastOfGroup.push_back(&op);
      continue;
    }
    size_t group = 0;
    for (Value operand : op.getOperands())
      group = std::max(group, groupOf.lookup(operand.getDefiningOp()));
    groupOf[&op] = group;
    if (Operation *last = std::exchange(lastOfGroup[group], &op))
      op.moveAfter(last);
    else
      op.moveBefore(&block, block.begin());
  }
}

} // namespace

LogicalResult hoistSizeChecks(func::FuncOp function) {
  function.walk([](Block *block) {
    if (!isa<linalg::LinalgOp>(block->getParentOp()))
      hoistWithin(*block);
  });
  return success();
}

} // namespace mlc
