#include "compiler/sparse/kernels/product.h"

#include "compiler/kernels/emit/body.h"
#include "compiler/sparse/types.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

// Whether `value` multiplies each input once, and the body has `others` more operations.
bool isProductOfInputs(linalg::GenericOp op, Value value, int64_t others) {
  SmallVector<Value> leaves, open = {value};
  while (!open.empty() && std::ssize(leaves) <= op.getNumDpsInputs()) {
    Value next = open.pop_back_val();
    if (auto product = next.getDefiningOp<arith::MulFOp>())
      llvm::append_range(open, product.getOperands());
    else
      leaves.push_back(next);
  }
  Block::BlockArgListType inputs = op.getRegionInputArgs();
  return std::is_permutation(leaves.begin(), leaves.end(), inputs.begin(), inputs.end()) &&
         op.getBody()->getOperations().size() == leaves.size() + others;
}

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

std::optional<Product> Product::match(linalg::GenericOp op) {
  if (!hasOnlyTensors(op) || op.getNumReductionLoops() == 0 ||
      !op.getIndexingMapsArray().back().isProjectedPermutation())
    return std::nullopt;
  Value output = op.getRegionOutputArgs().front();
  auto sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  if (!sum || !isa<Float32Type, Float64Type>(sum.getType()) ||
      !llvm::is_contained(sum.getOperands(), output) ||
      !isProductOfInputs(op, sum.getLhs() == output ? sum.getRhs() : sum.getLhs(), 1))
    return std::nullopt;
  Product product{op};
  for (OpOperand &operand : op->getOpOperands())
    product.factors.push_back({operand.get(), op.getMatchingIndexingMap(&operand)});
  product.init = product.factors.pop_back_val();
  return product;
}

bool Product::startsAtZero() const {
  if (isSparse(init.tensor))
    return init.tensor.getDefiningOp<tensor::EmptyOp>();
  auto fill = init.tensor.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.value() : init.tensor, m_AnyZeroFloat());
}

bool multipliesInputs(linalg::GenericOp op) {
  return hasOnlyTensors(op) && op.getNumReductionLoops() == 0 &&
         isProductOfInputs(op, op.getBody()->getTerminator()->getOperand(0), 0);
}

SmallVector<int64_t> getLoops(AffineMap map) {
  SmallVector<int64_t> loops;
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr expr) {
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        loops.push_back(dim.getPosition());
    });
  return loops;
}

Epilogue::Epilogue(const Product &found) : product(found), resultMap(found.init.map) {
  if (!product.startsAtZero())
    inputs.push_back(product.init);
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

void Epilogue::buildBody(func::FuncOp function) const {
  SmallVector<Type> types = {getElementTypeOrSelf(product.init.tensor)};
  for (const Operand &input : inputs)
    types.push_back(getElementTypeOrSelf(input.tensor));
  function.setType(FunctionType::get(function.getContext(), types, {}));
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), function.addEntryBlock());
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
  func::ReturnOp::create(b, result);
  function.setType(b.getFunctionType(types, result.getType()));
}

void Epilogue::branch(LaunchOp launch, ArrayRef<int64_t> rowLoops, int64_t leastRows) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  auto output = launch.getOutputs().front().getDefiningOp<tensor::EmptyOp>();
  Value rows = arith::ConstantIndexOp::create(b, 1);
  for (auto [loop, size] : llvm::zip(getLoops(resultMap), output.getMixedSizes()))
    if (llvm::is_contained(rowLoops, loop))
      rows =
          b.createOrFold<arith::MulIOp>(rows, getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  Value enough = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, rows,
                                       arith::ConstantIndexOp::create(b, leastRows));
  auto choice = scf::IfOp::create(b, launch.getResultTypes(), enough, /*withElseRegion=*/true);
  linalg::GenericOp last = consumer ? consumer : product.op;
  last->replaceAllUsesWith(choice);

  b.setInsertionPointToStart(choice.thenBlock());
  Operation *yield = scf::YieldOp::create(b, launch.getResults());
  output->moveBefore(yield);
  launch->moveBefore(yield);
  b.setInsertionPointToStart(choice.elseBlock());
  if (auto fill = product.init.tensor.getDefiningOp<linalg::FillOp>())
    product.op.getDpsInitOperand(0)->set(b.clone(*fill)->getResult(0));
  yield = scf::YieldOp::create(b, last.getResults());
  product.op->moveBefore(yield);
  last->moveBefore(yield);
}

LaunchOp Epilogue::launch(KernelTable &table, KernelSpec spec,
                          function_ref<Value(OpBuilder &)> storage, const Operand &factor,
                          int64_t leastRows) {
  linalg::GenericOp last = consumer ? consumer : product.op;
  IRRewriter rewriter(last);
  SmallVector<Value> operands = {storage(rewriter), factor.tensor};
  spec.maps = {factor.map};
  for (const Operand &input : inputs) {
    operands.push_back(input.tensor);
    spec.maps.push_back(input.map);
  }
  spec.maps.push_back(resultMap);

  Location loc = product.op.getLoc();
  auto type = cast<RankedTensorType>(last.getType(0));
  Value shape = product.init.tensor;
  if (auto fill = shape.getDefiningOp<linalg::FillOp>())
    shape = fill.output();
  SmallVector<Value> sizes;
  for (auto [expr, size] : llvm::zip(resultMap.getResults(), type.getShape())) {
    if (ShapedType::isStatic(size))
      continue;
    int64_t dim = product.init.map.getResultPosition(expr).value_or(0);
    auto empty = shape.getDefiningOp<tensor::EmptyOp>();
    sizes.push_back(empty
                        ? getValueOrCreateConstantIndexOp(rewriter, loc, empty.getMixedSizes()[dim])
                        : rewriter.createOrFold<tensor::DimOp>(loc, shape, dim));
  }
  Value output = tensor::EmptyOp::create(rewriter, loc, type, sizes);
  LaunchOp op = table.launch(
      rewriter, loc, spec, [&](func::FuncOp function) { buildBody(function); }, operands, output);
  if (leastRows > 0) {
    branch(op, spec.rows, leastRows);
    return op;
  }
  rewriter.replaceOp(last, op);
  if (consumer)
    rewriter.eraseOp(product.op);
  return op;
}

} // namespace mlc::sparse
