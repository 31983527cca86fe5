#include "compiler/sparse/kernels/epilogue.h"

#include "compiler/emit/body.h"
#include "compiler/sparse/types.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

bool hasOnlyTensors(linalg::GenericOp op) {
  return op.getNumResults() == 1 &&
         llvm::all_of(op.getOperandTypes(), llvm::IsaPred<RankedTensorType>);
}

bool isFusable(linalg::GenericOp consumer, OpOperand &use) {
  if (!hasOnlyTensors(consumer) || consumer.getNumReductionLoops() != 0 ||
      hasSparseOperandOrResult(consumer) || !consumer.isDpsInput(&use) ||
      consumer.payloadUsesValueFromOperand(consumer.getDpsInitOperand(0)) ||
      !consumer.getMatchingIndexingMap(&use).isPermutation() ||
      !consumer.getIndexingMapsArray().back().isPermutation())
    return false;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(consumer.getRegion(), captured);
  return llvm::all_of(consumer.getIndexingMapsArray(),
                      [](AffineMap map) { return map.isProjectedPermutation(); }) &&
         llvm::all_of(consumer.getBody()->getArgumentTypes(), isKernelElement) &&
         canVectorize(*consumer.getBody()) &&
         llvm::none_of(*consumer.getBody(),
                       llvm::IsaPred<linalg::IndexOp, tensor::ExtractOp, cf::AssertOp>) &&
         llvm::all_of(captured,
                      [](Value value) { return value.getDefiningOp<arith::ConstantOp>(); });
}

} // namespace

Epilogue::Epilogue(const Product &found)
    : product(found), init{found.op.getOutputs()[0], found.resultMap()}, resultMap(init.map) {
  if (!product.startsAtZero())
    inputs.push_back(init);
  Value sums = product.op.getResult(0);
  if (!sums.hasOneUse())
    return;
  OpOperand &use = *sums.use_begin();
  auto user = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!user || user->getBlock() != product.op->getBlock() || !isFusable(user, use))
    return;
  consumer = user;
  AffineMap toConsumer = inversePermutation(user.getMatchingIndexingMap(&use)).compose(resultMap);
  for (OpOperand *input : user.getDpsInputOperands())
    if (input != &use)
      inputs.push_back({input->get(), user.getMatchingIndexingMap(input).compose(toConsumer)});
  resultMap = user.getIndexingMapsArray().back().compose(toConsumer);
}

func::FuncOp Epilogue::buildFunction() const {
  func::FuncOp function = createKernel(product.op.getLoc());
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  function.front().addArgument(product.sumType(), b.getLoc());
  for (const Operand &input : inputs)
    function.front().addArgument(getElementTypeOrSelf(input.tensor), b.getLoc());
  auto *argument = function.getArguments().begin();
  Value result = *argument++;
  if (!product.startsAtZero())
    result = arith::AddFOp::create(b, result, *argument++);
  if (linalg::GenericOp user = consumer) {
    IRMapping mapping;
    for (auto [input, formal] : llvm::zip(user.getInputs(), user.getRegionInputArgs()))
      mapping.map(formal, input.getDefiningOp() == product.op ? result : *argument++);
    visitUsedValuesDefinedAbove(user.getRegion(), user.getRegion(), [&](OpOperand *constant) {
      b.clone(*constant->get().getDefiningOp(), mapping);
    });
    for (Operation &op : user.getBody()->without_terminator())
      b.clone(op, mapping);
    result = mapping.lookup(user.getBody()->getTerminator()->getOperand(0));
  }
  finishKernel(function, result);
  return function;
}

void Epilogue::branch(LaunchOp launch, ArrayRef<unsigned> rowLoops, int64_t breakEvenRows) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  auto output = launch.getOutputs().front().getDefiningOp<tensor::EmptyOp>();
  Value rows = arith::ConstantIndexOp::create(b, 1);
  for (auto [loop, size] : llvm::zip(getLoops(resultMap), output.getMixedSizes()))
    if (llvm::is_contained(rowLoops, loop))
      rows =
          b.createOrFold<arith::MulIOp>(rows, getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  Value enough = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, rows,
                                       arith::ConstantIndexOp::create(b, breakEvenRows));
  auto choice = scf::IfOp::create(b, launch.getResultTypes(), enough, /*withElseRegion=*/true);
  linalg::GenericOp last = consumer ? consumer : product.op;
  last->replaceAllUsesWith(choice);

  b.setInsertionPointToStart(choice.thenBlock());
  Operation *yield = scf::YieldOp::create(b, launch.getResults());
  output->moveBefore(yield);
  launch->moveBefore(yield);
  b.setInsertionPointToStart(choice.elseBlock());
  if (auto fill = init.tensor.getDefiningOp<linalg::FillOp>())
    product.op.getDpsInitOperand(0)->set(b.clone(*fill)->getResult(0));
  yield = scf::YieldOp::create(b, last.getResults());
  product.op->moveBefore(yield);
  last->moveBefore(yield);
}

LaunchOp Epilogue::launch(KernelTable &table, KernelSpec spec,
                          function_ref<Value(OpBuilder &)> storage, const Operand &factor,
                          int64_t breakEvenRows) {
  linalg::GenericOp last = consumer ? consumer : product.op;
  IRRewriter rewriter(last);
  SmallVector<Value> operands = {storage(rewriter), factor.tensor};
  spec.sizes = getStaticLoopSizes(product.op);
  spec.maps = {factor.map};
  for (const Operand &input : inputs) {
    operands.push_back(input.tensor);
    spec.maps.push_back(input.map);
  }
  spec.maps.push_back(resultMap);

  Location loc = product.op.getLoc();
  auto type = cast<RankedTensorType>(last.getType(0));
  Value shape = init.tensor;
  if (auto fill = shape.getDefiningOp<linalg::FillOp>())
    shape = fill.output();
  SmallVector<Value> sizes;
  for (auto [expr, size] : llvm::zip(resultMap.getResults(), type.getShape())) {
    if (ShapedType::isStatic(size))
      continue;
    int64_t dim = expect(init.map.getResultPosition(expr), "an epilogue keeps its product's loops");
    auto empty = shape.getDefiningOp<tensor::EmptyOp>();
    sizes.push_back(empty
                        ? getValueOrCreateConstantIndexOp(rewriter, loc, empty.getMixedSizes()[dim])
                        : rewriter.createOrFold<tensor::DimOp>(loc, shape, dim));
  }
  Value output = tensor::EmptyOp::create(rewriter, loc, type, sizes);
  LaunchOp op = spec.launch(rewriter, table, buildFunction(), operands, output);
  if (breakEvenRows > 0) {
    branch(op, spec.rows, breakEvenRows);
    return op;
  }
  rewriter.replaceOp(last, op);
  if (consumer)
    rewriter.eraseOp(product.op);
  return op;
}

} // namespace mlc::sparse
