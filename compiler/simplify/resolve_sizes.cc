#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/sizes.h"
#include "compiler/simplify/steps.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {
namespace {

// Grows the function's prologue while it visits the scalar operations in order.
class SizeResolver {
public:
  explicit SizeResolver(func::FuncOp function)
      : entry(&function.front()), sizes(function, /*afterPrologue=*/false),
        builder(OpBuilder::atBlockBegin(entry)) {
    // A marker, which nothing uses, ends the prologue.
    builder.setInsertionPoint(arith::ConstantIndexOp::create(builder, function.getLoc(), 0));
  }

  void visit(Operation *op) {
    if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      return expandReshape(reshape);
    if (!op->hasTrait<OpTrait::ConstantLike>() && (replaceInteger(op) || foldComparison(op)))
      return;
    hoist(op);
  }

private:
  Value buildOnce(Location loc, const Size &size) {
    Value &value = built[size];
    if (!value) {
      value = getValueOrCreateConstantIndexOp(builder, loc, sizes.build(builder, loc, size));
      early.insert(value);
    }
    return value;
  }

  bool replaceInteger(Operation *op) {
    if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
      return false;
    Value result = op->getResult(0);
    Size size = sizes.of(result);
    if (sizes.isKnownOnEntry(size)) {
      result.replaceAllUsesWith(buildOnce(op->getLoc(), size));
      return true;
    }
    if (isa<tensor::DimOp>(op)) {
      OpBuilder here(op);
      if (auto resolved = cast<Value>(sizes.build(here, op->getLoc(), size)); resolved != result)
        result.replaceAllUsesWith(resolved);
    }
    return false;
  }

  std::optional<bool> decide(arith::CmpIOp compare) {
    Type type = compare.getLhs().getType();
    if (!type.isIndex() && !type.isInteger(64))
      return std::nullopt;
    Size left = sizes.of(compare.getLhs()), right = sizes.of(compare.getRhs());
    arith::CmpIPredicate predicate = compare.getPredicate();
    if (left == right)
      return arith::applyCmpPredicate(predicate, APInt(1, 0), APInt(1, 0));
    bool asksSign =
        predicate == arith::CmpIPredicate::sge || predicate == arith::CmpIPredicate::slt;
    if (asksSign && right.is(0) && sizes.isNonNegative(left))
      return predicate == arith::CmpIPredicate::sge;
    return std::nullopt;
  }

  bool foldComparison(Operation *op) {
    auto compare = dyn_cast<arith::CmpIOp>(op);
    std::optional<bool> outcome = compare ? decide(compare) : std::nullopt;
    if (!outcome)
      return false;
    Value constant =
        arith::ConstantOp::create(builder, op->getLoc(), builder.getBoolAttr(*outcome));
    early.insert(constant);
    compare.replaceAllUsesWith(constant);
    return true;
  }

  void hoist(Operation *op) {
    bool isTopLevel = op->getBlock() == entry;
    auto check = dyn_cast<cf::AssertOp>(op);
    bool isReady = llvm::all_of(op->getOperands(), [&](Value operand) {
      return early.contains(operand) ||
             (isa<BlockArgument>(operand) && operand.getParentBlock() == entry);
    });
    // A check that stays behind may be what keeps a division from trapping.
    bool isSafe = (isTopLevel && (check || !passedCheck)) || canRunEarly(op) ||
                  op->hasTrait<OpTrait::ConstantLike>();
    if (!isReady || !isSafe) {
      passedCheck |= check && isTopLevel;
      return;
    }
    if (check &&
        (matchPattern(getCondition(check), m_One()) || !checked.insert(getCondition(check)).second))
      return op->erase();
    op->moveBefore(entry, builder.getInsertionPoint());
    early.insert_range(op->getResults());
    sizes.learn(op);
  }

  void expandReshape(tensor::ReshapeOp reshape) {
    if (!isDense(reshape))
      return;
    OpBuilder here(reshape);
    Location loc = reshape.getLoc();
    auto type = cast<RankedTensorType>(reshape.getType());
    Shape shape;
    for (auto [dim, extent] : llvm::enumerate(type.getShape())) {
      if (ShapedType::isStatic(extent)) {
        shape.push_back({extent});
        continue;
      }
      Value position = arith::ConstantIndexOp::create(here, loc, static_cast<int64_t>(dim));
      Value size = here.createOrFold<tensor::ExtractOp>(loc, reshape.getShape(), position);
      shape.push_back(
          sizes.of(getValueOrCreateCastToIndexLike(here, loc, here.getIndexType(), size)));
    }
    Value result = createReshape(here, loc, sizes, reshape.getSource(), shape);
    reshape.replaceAllUsesWith(here.createOrFold<tensor::CastOp>(loc, type, result));
  }

  Block *entry;
  Sizes sizes;
  OpBuilder builder;
  std::map<Size, Value> built;
  DenseSet<Value> early, checked;
  bool passedCheck = false;
};

} // namespace

void resolveSizes(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    // Of a body's scalars, only sizes belong to the function.
    bool isInBody = isa<linalg::LinalgOp, tensor::PadOp, tensor::GenerateOp>(op->getParentOp());
    if (isa<tensor::ReshapeOp, tensor::DimOp>(op) || op->hasTrait<OpTrait::ConstantLike>() ||
        (!isInBody && isScalarOp(op)))
      ops.push_back(op);
  });
  SizeResolver resolver(function);
  for (Operation *op : ops)
    resolver.visit(op);
  eraseDeadOps(function);
}

} // namespace mlc
