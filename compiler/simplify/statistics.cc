// Removes the detours that exporters take to the statistics of norms and softmax.
#include "compiler/simplify/elements.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Matches unfused generics of one operation each, and remembers them.
class VarianceMatcher {
public:
  // Whether `result` is truncf(sum((x - sum(x) / n)^2) / m), with x the extension of an f32 tensor.
  bool match(Value result) {
    SmallVector<Value> squares = matchMean(matchStep<arith::TruncFOp>(result));
    SmallVector<Value> deviation = matchOne<arith::MulFOp>(squares);
    if (deviation.size() != 2 || deviation[0] != deviation[1])
      return false;
    SmallVector<Value> operands = matchStep<arith::SubFOp>(deviation[0]);
    if (operands.size() != 2 || matchMean({operands[1]}) != SmallVector<Value>{operands[0]})
      return false;
    SmallVector<Value> source = matchStep<arith::ExtFOp>(operands[0]);
    auto isInside = [&](Operation *user) { return ops.contains(asGeneric(user)); };
    return source.size() == 1 && getElementTypeOrSelf(source[0]).isF32() &&
           llvm::all_of(llvm::drop_begin(ops),
                        [&](GenericOp op) { return llvm::all_of(op->getUsers(), isInside); });
  }

  // Consumers first.
  SetVector<GenericOp> ops;

private:
  // The operands of the only operation in the producer of `tensor`: tensors, or outer scalars.
  template <typename Op>
  SmallVector<Value> matchStep(Value tensor) {
    GenericOp op = getProducer(tensor);
    if (!op || op->getNumResults() != 1 || op.getBody()->getOperations().size() != 2 ||
        !getYielded(op).getDefiningOp<Op>())
      return {};
    ops.insert(op);
    SmallVector<Value> operands;
    for (Value operand : op.getBody()->front().getOperands()) {
      OpOperand *source = getOperandOf(op, operand);
      if (!source || op.isDpsInput(source))
        operands.push_back(source ? source->get() : operand);
    }
    return operands;
  }

  template <typename Op>
  SmallVector<Value> matchOne(ArrayRef<Value> tensors) {
    return tensors.size() == 1 ? matchStep<Op>(tensors[0]) : SmallVector<Value>();
  }

  SmallVector<Value> matchMean(ArrayRef<Value> tensors) {
    SmallVector<Value> quotient = matchOne<arith::DivFOp>(tensors);
    if (quotient.size() != 2 || isa<TensorType>(quotient[1].getType()))
      return {};
    std::optional<Reduction> sum = matchReduction(quotient[0]);
    return sum && sum->start.isZero() ? matchStep<arith::AddFOp>(quotient[0])
                                      : SmallVector<Value>();
  }
};

void narrowToF32(GenericOp op, Sizes &sizes) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  Type f32 = builder.getF32Type();
  Shape shape = sizes.shapeOf(op.getResult(0));
  Value init = createEmpty(builder, loc, sizes, shape, f32);
  if (op.getNumReductionLoops() > 0)
    init = createFill(builder, loc, sizes, shape,
                      arith::ConstantOp::create(builder, loc, builder.getZeroAttr(f32)), f32);
  op.setDpsInitOperand(0, init);
  op.getResult(0).setType(cast<TensorType>(init.getType()));
  for (BlockArgument argument : op.getBody()->getArguments())
    argument.setType(f32);
  Operation &part = op.getBody()->front();
  if (isa<CastOpInterface>(part)) {
    part.replaceAllUsesWith(part.getOperands());
    part.erase();
    return;
  }
  part.getResult(0).setType(f32);
  for (OpOperand &operand : part.getOpOperands())
    if (operand.get().getType() != f32)
      operand.set(builder.createOrFold<arith::TruncFOp>(loc, f32, operand.get()));
}

// Rewrites all(x == -inf) over the rows of x as max(x) == -inf.
void reuseMaximum(GenericOp op, Sizes &sizes) {
  Operation *all = getCombiner(op);
  auto fill = op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  if (!isa_and_present<arith::AndIOp>(all) || !fill || !matchPattern(fill.value(), m_One()) ||
      op.getBody()->getOperations().size() != 3)
    return;
  auto compare = dyn_cast<arith::CmpFOp>(op.getBody()->front());
  if (!compare || !llvm::is_contained(all->getOperands(), compare.getResult()) ||
      compare.getPredicate() != arith::CmpFPredicate::OEQ ||
      !matchPattern(compare.getRhs(), m_NegInfFloat()))
    return;
  std::optional<Input> rows = getReducedInput(op, compare.getLhs());
  if (!rows)
    return;
  for (Operation *user : rows->tensor.getUsers()) {
    std::optional<Reduction> max =
        asGeneric(user) ? matchReduction(user->getResult(0)) : std::nullopt;
    if (!max || !isa<arith::MaximumFOp>(max->combiner) || !max->start.isNegInfinity() ||
        user->getBlock() != op->getBlock() || !user->isBeforeInBlock(op))
      continue;
    std::optional<Input> compared = getReducedInput(max->op, max->term);
    if (!compared || compared->tensor != rows->tensor || compared->map != rows->map)
      continue;
    OpBuilder builder(op);
    Shape shape = sizes.shapeOf(op.getResult(0));
    Input maximum{user->getResult(0), builder.getMultiDimIdentityMap(shape.size())};
    op->replaceAllUsesWith(createElementwise(
        builder, op.getLoc(), sizes, shape, builder.getI1Type(), maximum,
        [&](OpBuilder &body, ValueRange x) {
          Value lowest = body.clone(*compare.getRhs().getDefiningOp())->getResult(0);
          return arith::CmpFOp::create(body, op.getLoc(), arith::CmpFPredicate::OEQ, x[0], lowest);
        }));
    return;
  }
}

} // namespace

void narrowVariances(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function)) {
    VarianceMatcher matcher;
    if (getElementTypeOrSelf(op.getResult(0)).isF32() && matcher.match(op.getResult(0)))
      for (GenericOp part : llvm::reverse(matcher.ops))
        narrowToF32(part, sizes);
  }
}

void reuseMaxima(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function))
    reuseMaximum(op, sizes);
  eraseDeadOps(function);
}

} // namespace mlc
