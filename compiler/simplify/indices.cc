// Exporters spell some plain reads as gathers through a range. Once the range is a linalg.index,
// the tests on it can be decided, and the gather is an operand again.
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// The loop whose index `value` is.
std::optional<unsigned> getLoop(Value value) {
  while (value.getType().isIndex() || value.getType().isInteger(64)) {
    if (auto index = value.getDefiningOp<linalg::IndexOp>())
      return index.getDim();
    auto cast = value.getDefiningOp<arith::IndexCastOp>();
    if (!cast)
      break;
    value = cast.getIn();
  }
  return std::nullopt;
}

class IndexSimplifier {
public:
  IndexSimplifier(GenericOp op, Sizes &sizes)
      : op(op), sizes(sizes), loops(getLoopSizes(op, sizes)) {}

  void run() {
    for (Operation &inner : llvm::make_early_inc_range(op.getBody()->without_terminator())) {
      OpBuilder builder(&inner);
      SmallVector<Value> folded;
      if (auto check = dyn_cast<cf::AssertOp>(inner)) {
        if (matchPattern(check.getArg(), m_One()))
          check.erase();
      } else if (auto gather = dyn_cast<tensor::ExtractOp>(inner)) {
        readAsInput(gather);
      } else if (std::optional<bool> outcome = decide(&inner)) {
        inner.replaceAllUsesWith(
            arith::ConstantOp::create(builder, inner.getLoc(), builder.getBoolAttr(*outcome)));
      } else if (isScalarOp(&inner) && succeeded(builder.tryFold(&inner, folded)) &&
                 !folded.empty()) {
        inner.replaceAllUsesWith(folded);
      }
    }
    pruneInputs(op);
  }

private:
  bool isAtMost(const Size &small, const Size &large) {
    return sizes.isNonNegative(sizes.add(large, small * Size{-1}));
  }

  std::optional<bool> decide(Operation *inner) {
    using Predicate = arith::CmpIPredicate;
    auto compare = dyn_cast<arith::CmpIOp>(inner);
    std::optional<unsigned> loop = compare ? getLoop(compare.getLhs()) : std::nullopt;
    if (!loop || (compare.getRhs().getParentBlock() == op.getBody() &&
                  !matchPattern(compare.getRhs(), m_Constant())))
      return std::nullopt;
    Predicate predicate = compare.getPredicate();
    bool asksBelow = predicate == Predicate::slt || predicate == Predicate::ult;
    bool isSigned = predicate == Predicate::slt || predicate == Predicate::sge;
    if (!asksBelow && predicate != Predicate::sge && predicate != Predicate::uge)
      return std::nullopt;
    Size bound = sizes.of(compare.getRhs());
    if (bound.factor < -INT32_MAX)
      return std::nullopt;
    if (isAtMost(loops[*loop], bound))
      return asksBelow;
    if (isSigned && isAtMost(bound, {0}))
      return !asksBelow;
    return std::nullopt;
  }

  void readAsInput(tensor::ExtractOp gather) {
    if (!llvm::is_contained(getGathers(op), gather) || gather.getIndices().empty())
      return;
    SmallVector<unsigned> dims;
    for (auto [index, size] :
         llvm::zip_equal(gather.getIndices(), sizes.shapeOf(gather.getTensor()))) {
      std::optional<unsigned> loop = getLoop(index);
      if (!loop || loops[*loop] != size || llvm::is_contained(dims, *loop))
        return;
      dims.push_back(*loop);
    }
    gather.replaceAllUsesWith(
        addInput(op, gather.getTensor(),
                 AffineMap::getMultiDimMapWithTargets(loops.size(), dims, op.getContext())));
  }

  GenericOp op;
  Sizes &sizes;
  Shape loops;
};

} // namespace

void simplifyIndices(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function)) {
    foldViewsInto(op, /*intoWindows=*/false);
    if (op.hasIndexSemantics())
      IndexSimplifier(op, sizes).run();
  }
  eraseDeadOps(function);
}

} // namespace mlc
