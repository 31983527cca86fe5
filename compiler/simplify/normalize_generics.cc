#include "compiler/constants/constants.h"
#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// The attribute that every element of a constant equals.
TypedAttr getUniformAttr(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  std::optional<ConstantData> data = getConstantData(tensor);
  if (!data || data->bytes.empty() || !type.isIntOrIndexOrFloat())
    return nullptr;
  size_t width = getElementBytes(type);
  if (width > sizeof(uint64_t) || data->bytes.drop_front(width) != data->bytes.drop_back(width))
    return nullptr;
  uint64_t raw = 0;
  std::memcpy(&raw, data->bytes.data(), width);
  APInt bits = APInt(64, raw).trunc(type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(real.getFloatSemantics(), bits));
  return type.isSignlessIntOrIndex() ? IntegerAttr::get(type, bits) : nullptr;
}

// The scalar that every element of `value` equals, if one is known.
Value getUniformScalar(OpBuilder &builder, Value value) {
  if (!isa<TensorType>(value.getType()))
    return value;
  value = stripReshapes(value);
  Operation *op = value.getDefiningOp();
  if (isa_and_present<linalg::FillOp, tensor::SplatOp>(op) ||
      (isa_and_present<tensor::FromElementsOp>(op) && op->getNumOperands() == 1))
    return op->getOperand(0).getType() == getElementTypeOrSelf(value) ? op->getOperand(0) : nullptr;
  TypedAttr uniform = getUniformAttr(value);
  return uniform ? arith::ConstantOp::create(builder, value.getLoc(), uniform) : Value();
}

void inlineScalars(GenericOp op) {
  OpBuilder builder(op);
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value element = op.getMatchingBlockArgument(input);
    if (element.use_empty())
      continue;
    if (Value scalar = getUniformScalar(builder, input->get()))
      element.replaceAllUsesWith(scalar);
  }
}

// Whether anything besides the yield of result `number` depends on its accumulator.
bool feedsOtherResults(GenericOp op, unsigned number) {
  SetVector<Value> reached;
  reached.insert(op.getRegionOutputArgs()[number]);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != op.getBody() || !isMemoryEffectFree(user) ||
          (isa<linalg::YieldOp>(user) && use.getOperandNumber() != number))
        return true;
      reached.insert_range(user->getResults());
    }
  }
  return false;
}

GenericOp dropUnusedResults(GenericOp op) {
  for (unsigned number = op->getNumResults(); number-- > 0 && op->getNumResults() > 1;) {
    unsigned position = op.getNumDpsInputs() + number;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.erase(maps.begin() + position);
    if (!op.getResult(number).use_empty() || feedsOtherResults(op, number) ||
        !definesLoops(maps, op.getNumLoops()))
      continue;
    op.getBody()->getTerminator()->eraseOperand(number);
    eraseDeadOps(op);
    op.getBody()->eraseArgument(position);
    SmallVector<Value> outputs = op.getOutputs(), kept = op.getResults();
    outputs.erase(outputs.begin() + number);
    kept.erase(kept.begin() + number);
    OpBuilder builder(op);
    auto smaller = GenericOp::create(builder, op.getLoc(), ValueRange(outputs).getTypes(),
                                     op.getInputs(), outputs, maps, op.getIteratorTypesArray());
    smaller.getRegion().takeBody(op.getRegion());
    for (auto [from, to] : llvm::zip_equal(kept, smaller.getResults()))
      from.replaceAllUsesWith(to);
    op.erase();
    op = smaller;
  }
  return op;
}

// Parallel loops that cover a result need nothing of `outs` but its shape.
void writeToEmpty(GenericOp op, Sizes &sizes) {
  OpBuilder builder(op);
  for (int64_t number = 0; number < op.getNumDpsInits(); ++number) {
    Value init = op.getDpsInits()[number];
    AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(number));
    if (!map.isPermutation())
      continue;
    if (Value element = op.getRegionOutputArgs()[number]; !element.use_empty())
      element.replaceAllUsesWith(addInput(op, init, map));
    if (!init.getDefiningOp<tensor::EmptyOp>())
      op.setDpsInitOperand(number, createEmpty(builder, op.getLoc(), sizes, sizes.shapeOf(init),
                                               getElementTypeOrSelf(init)));
  }
}

// A reduction starts from a fill. What a sum started from is added afterwards instead.
void startFromFill(GenericOp op, Sizes &sizes) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  for (OpOperand &output : op.getDpsInitsMutable()) {
    Value init = output.get();
    Type type = getElementTypeOrSelf(init);
    Value scalar = getUniformScalar(builder, init);
    bool isSum = isa_and_present<arith::AddFOp, arith::AddIOp>(getCombiner(op)) &&
                 op.getMatchingIndexingMap(&output).isProjectedPermutation() &&
                 (type.isIntOrIndex() || type.getIntOrFloatBitWidth() >= 32);
    bool isZero =
        scalar && (matchPattern(scalar, m_AnyZeroFloat()) || matchPattern(scalar, m_Zero()));
    if (!isSum || isZero) {
      if (scalar && !init.getDefiningOp<linalg::FillOp>())
        output.set(createFill(builder, loc, sizes, sizes.shapeOf(init), scalar, type));
      continue;
    }
    Shape shape = sizes.shapeOf(init);
    Value zero = arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
    output.set(createFill(builder, loc, sizes, shape, zero, type));
    if (init.getDefiningOp<tensor::EmptyOp>())
      continue;
    GenericOp bias =
        appendElementwise(op, sizes, type, {{init, builder.getMultiDimIdentityMap(shape.size())}},
                          [&](OpBuilder &inner, ValueRange x) -> Value {
                            if (isa<FloatType>(type))
                              return arith::AddFOp::create(inner, loc, x[0], x[1]);
                            return arith::AddIOp::create(inner, loc, x[0], x[1]);
                          });
    inlineScalars(bias);
    pruneInputs(bias);
  }
}

// A generic that yields a value from outside is a fill, and one that copies is its input.
void replaceTrivial(GenericOp op) {
  if (!op.getBody()->without_terminator().empty() || !isElementwise(op))
    return;
  Value yielded = getYielded(op), result = op.getResult(0);
  OpOperand *source = getOperandOf(op, yielded);
  OpBuilder builder(op);
  if (!source)
    result.replaceAllUsesWith(
        linalg::FillOp::create(builder, op.getLoc(), yielded, op.getOutputs()).getResult(0));
  else if (source->get().getType() == result.getType() &&
           op.getMatchingIndexingMap(source) == op.getIndexingMapsArray().back())
    result.replaceAllUsesWith(source->get());
}

} // namespace

void pruneAllInputs(func::FuncOp function) {
  for (GenericOp op : collectGenerics(function))
    pruneInputs(op);
}

void normalizeGenerics(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::LinalgOp op) {
    if (isa<GenericOp, linalg::FillOp>(op) || op->getNumResults() == 0 || !isDense(op))
      return;
    rewriter.setInsertionPoint(op);
    (void)linalg::generalizeNamedOp(rewriter, op);
  });
  for (GenericOp op : collectGenerics(function))
    dropUnusedResults(op);

  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function)) {
    if (op.getNumReductionLoops() == 0)
      writeToEmpty(op, sizes);
    else
      startFromFill(op, sizes);
    inlineScalars(op);
    pruneInputs(op);
    replaceTrivial(op);
  }
  eraseDeadOps(function);
}

} // namespace mlc
