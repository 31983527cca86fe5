// StableHLO's conversion writes a concatenation as one operation that branches on an index. No
// kernel takes a branch, so each side of it becomes an operation of its own.
#include "compiler/prepare/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace mlc {
namespace {

// A sum of constants and fixed sizes. Nothing has been folded yet.
std::optional<int64_t> evaluate(Value value) {
  if (auto sum = value.getDefiningOp<arith::AddIOp>()) {
    std::optional<int64_t> left = evaluate(sum.getLhs()), right = getConstantIntValue(sum.getRhs());
    if (!right && sum.getRhs().getDefiningOp<tensor::DimOp>())
      right = evaluate(sum.getRhs());
    return left && right ? llvm::checkedAdd(*left, *right) : std::nullopt;
  }
  auto dim = value.getDefiningOp<tensor::DimOp>();
  if (!dim)
    return getConstantIntValue(value);
  auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
  int64_t axis = dim.getConstantIndex().value_or(-1);
  if (!type || axis < 0 || axis >= type.getRank() || type.isDynamicDim(axis))
    return std::nullopt;
  return type.getDimSize(axis);
}

// A branch on `linalg.index axis < end`.
struct Cut {
  scf::IfOp branch;
  Value bound;
  int64_t axis, end;
};

std::optional<Cut> findCut(Block &body) {
  for (scf::IfOp branch : body.getOps<scf::IfOp>()) {
    auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::ult || !branch.elseBlock())
      continue;
    auto index = test.getLhs().getDefiningOp<linalg::IndexOp>();
    if (std::optional<int64_t> end = evaluate(test.getRhs()); index && end && *end >= 0)
      return Cut{branch, test.getRhs(), static_cast<int64_t>(index.getDim()), *end};
  }
  return std::nullopt;
}

// Puts the side of the branch that is taken in its place.
void takeSide(RewriterBase &rewriter, const Cut &cut, bool isBefore) {
  scf::IfOp branch = cut.branch;
  Block *side = isBefore ? branch.thenBlock() : branch.elseBlock();
  Operation *yield = side->getTerminator();
  rewriter.setInsertionPointToStart(branch->getBlock());
  Value end = arith::ConstantIndexOp::create(rewriter, branch.getLoc(), cut.end);
  rewriter.replaceUsesWithIf(cut.bound, end,
                             [&](OpOperand &use) { return branch->isAncestor(use.getOwner()); });
  rewriter.inlineBlockBefore(side, branch);
  rewriter.replaceOp(branch, yield->getOperands());
  rewriter.eraseOp(yield);
}

// Makes a copy of `op` compute only the part from `first` to `end` along the axis.
Value keepPart(RewriterBase &rewriter, linalg::GenericOp op, int64_t axis, int64_t first,
               int64_t end) {
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = end - first;
  type = type.clone(shape);
  rewriter.setInsertionPoint(op);
  op.setDpsInitOperand(0, tensor::EmptyOp::create(rewriter, op.getLoc(), type, ValueRange()));
  op.getResult(0).setType(type);
  for (auto index : llvm::to_vector(op.getOps<linalg::IndexOp>())) {
    if (std::cmp_not_equal(index.getDim(), axis))
      continue;
    rewriter.setInsertionPointAfter(index);
    auto moved = arith::AddIOp::create(
        rewriter, op.getLoc(), index, arith::ConstantIndexOp::create(rewriter, op.getLoc(), first));
    rewriter.replaceAllUsesExcept(index, moved, moved);
  }
  return op.getResult(0);
}

} // namespace

LogicalResult splitAtBranches(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::GenericOp op) {
    auto type = op->getNumResults() == 1 ? dyn_cast<RankedTensorType>(op.getType(0)) : nullptr;
    std::optional<Cut> cut = findCut(*op.getBody());
    if (!cut || !type || !type.hasStaticShape() || type.getEncoding() ||
        op->getNumOperands() != 1 || !op.getIndexingMapsArray()[0].isIdentity() ||
        !op.getBody()->getArgument(0).use_empty())
      return;
    int64_t axis = cut->axis, size = type.getDimSize(axis), first = 0;
    SmallVector<Value> parts;
    // `op` is left with what comes after each cut.
    for (; cut && cut->axis == axis && cut->end >= first && cut->end <= size;
         cut = findCut(*op.getBody())) {
      rewriter.setInsertionPoint(op);
      IRMapping copies;
      auto before = cast<linalg::GenericOp>(rewriter.clone(*op, copies));
      takeSide(rewriter,
               {cast<scf::IfOp>(copies.lookup(cut->branch.getOperation())),
                copies.lookupOrDefault(cut->bound), axis, cut->end},
               true);
      parts.push_back(keepPart(rewriter, before, axis, first, cut->end));
      takeSide(rewriter, *cut, false);
      first = cut->end;
    }
    if (parts.empty())
      return;
    parts.push_back(keepPart(rewriter, op, axis, first, size));
    rewriter.setInsertionPointAfter(op);
    auto whole = tensor::ConcatOp::create(rewriter, op.getLoc(), type, axis, parts);
    rewriter.replaceAllUsesExcept(op.getResult(0), whole, whole);
  });
  return success();
}

} // namespace mlc
