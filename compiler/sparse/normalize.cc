#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

RankedTensorType withEncoding(Type type, Attribute encoding) {
  return cast<RankedTensorType>(type).cloneWithEncoding(encoding);
}

// Sorted, free of duplicates and as small as the entries: what the sparsifier always handles.
SparseTensorEncodingAttr getPlainEncoding(Value tensor) {
  SmallVector<LevelType> levels(cast<ShapedType>(tensor.getType()).getRank(),
                                LevelFormat::Compressed);
  return SparseTensorEncodingAttr::get(tensor.getContext(), levels);
}

Value createEmptyLike(OpBuilder &builder, Value tensor, Attribute encoding) {
  return tensor::EmptyOp::create(builder, tensor.getLoc(),
                                 tensor::getMixedSizes(builder, tensor.getLoc(), tensor),
                                 getElementTypeOrSelf(tensor), encoding);
}

void reencodeResult(OpResult result, Attribute encoding) {
  OpBuilder builder(result.getContext());
  builder.setInsertionPointAfterValue(result);
  auto back = ConvertOp::create(builder, result.getLoc(), result.getType(), result);
  result.replaceAllUsesExcept(back, back);
  result.setType(withEncoding(result.getType(), encoding));
}

void reencodeOperand(OpOperand &operand, Attribute encoding) {
  Value tensor = operand.get();
  OpBuilder builder(operand.getOwner());
  // A lookup in a loop would otherwise convert the whole tensor each time round.
  if (isa<tensor::ExtractOp>(operand.getOwner()))
    builder.setInsertionPointAfterValue(tensor);
  Location loc = operand.getOwner()->getLoc();
  if (!tensor.getDefiningOp<tensor::EmptyOp>()) {
    auto copy = ConvertOp::create(builder, loc, withEncoding(tensor.getType(), encoding), tensor);
    // To these, all that is stored is present.
    if (hasSemiringOps(operand.getOwner()))
      copy->setAttr(keepsFillerAttrName, builder.getUnitAttr());
    return operand.set(copy);
  }
  // An empty sparse tensor is all zeros.
  Value empty = createEmptyLike(builder, tensor, encoding);
  if (encoding)
    return operand.set(empty);
  StorageBuilder b(empty.getDefiningOp()->getNextNode());
  operand.set(linalg::FillOp::create(b, b.zero(getElementTypeOrSelf(tensor)), empty).getResult(0));
}

// Whether skipping an iteration whose term is zero leaves the output as the dense loop would.
bool accumulates(linalg::GenericOp op) {
  BlockArgument output = op.getRegionOutputArgs().front();
  Operation *last = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!output.hasOneUse() || *output.user_begin() != last)
    return false;
  if (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(last))
    return last->getOperand(0) == output;
  return isa<arith::AddFOp, arith::AddIOp, arith::OrIOp, arith::XOrIOp, complex::AddOp>(last);
}

// The sparsifier skips every iteration in which it takes the body's value to be zero, and drops
// what the value does not depend on. It also mishandles many index expressions.
bool isSafeToSparsify(linalg::GenericOp op) {
  if (op.getNumResults() != 1 || !op.hasPureTensorSemantics())
    return false;
  if (hasSemiringOps(op))
    return true;
  if (!llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return false;
  for (Operation &inner : op.getBody()->without_terminator())
    if (inner.getNumRegions() != 0 || inner.getNumResults() != 1 || !isMemoryEffectFree(&inner))
      return false;
  if (op.getRegionOutputArgs().front().use_empty())
    return op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isPermutation();
  return accumulates(op) ||
         llvm::none_of(op.getInputs(), [](Value input) { return isSparse(input); });
}

// Blocks split loops. Only dense operands can follow that, and only where they are mere factors.
bool canSplitLoops(linalg::GenericOp op) {
  return llvm::count_if(op.getOperands(), [](Value value) { return isSparse(value); }) == 1 &&
         llvm::all_of(
             op.getBody()->without_terminator(),
             [&](Operation &inner) {
               return isa<arith::MulFOp, arith::MulIOp, complex::MulOp>(inner) ||
                      (llvm::is_contained(inner.getOperands(), op.getRegionOutputArgs().front()) &&
                       inner.getNumRegions() == 0);
             }) &&
         llvm::all_of(op.getRegionInputArgs(), [](Value input) { return !input.use_empty(); });
}

// The sparsifier inserts a result for all that an input stores, filler included.
bool spillsFiller(linalg::GenericOp op, Value input) {
  Attribute output = getSparseTensorEncoding(op.getResultTypes().front());
  return hasFiller(input.getType()) && output &&
         !getSparseTensorType(op.getResult(0)).isAllDense() &&
         output != getSparseTensorEncoding(input.getType()) && !hasSemiringOps(op);
}

void normalizeOperands(linalg::GenericOp op) {
  OpOperand &output = *op.getDpsInitOperand(0);
  if (isSparse(output.get()) && !op.payloadUsesValueFromOperand(&output) &&
      !output.get().getDefiningOp<tensor::EmptyOp>()) {
    OpBuilder builder(op);
    output.set(
        createEmptyLike(builder, output.get(), getSparseTensorEncoding(output.get().getType())));
  }
  bool canSplit = canSplitLoops(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isSparse(operand.get()))
      continue;
    SparseTensorType type = getSparseTensorType(operand.get());
    bool isInput = &operand != &output;
    if (!isInput && type.isAllDense())
      reencode(operand, nullptr);
    else if (!type.isAllOrdered() || !type.isUniqueLvl(type.getLvlRank() - 1) ||
             (!type.isPermutation() && !(canSplit && isInput)))
      reencode(operand, getPlainEncoding(operand.get()));
    else if (isInput && spillsFiller(op, operand.get()))
      reencode(operand, type.isPermutation() && !type.isIdentity()
                            ? getPlainEncoding(operand.get()).withDimToLvl(type.getDimToLvl())
                            : getPlainEncoding(operand.get()));
  }
}

void normalizeLinalg(linalg::LinalgOp op) {
  IRRewriter rewriter(op);
  if (auto fill = dyn_cast<linalg::FillOp>(*op);
      fill &&
      (matchPattern(fill.value(), m_AnyZeroFloat()) || matchPattern(fill.value(), m_Zero()))) {
    Attribute encoding = getSparseTensorEncoding(fill.output().getType());
    return rewriter.replaceOp(op, createEmptyLike(rewriter, fill.output(), encoding));
  }
  auto generic = dyn_cast<linalg::GenericOp>(*op);
  if (!generic)
    generic = linalg::generalizeNamedOp(rewriter, op).value_or(nullptr);
  if (generic && isSafeToSparsify(generic))
    normalizeOperands(generic);
  else
    densify(generic ? generic : op.getOperation());
}

bool keepsSparseOperands(Operation *op) {
  return passesValuesAlong(op) || isRearrangement(op) ||
         isa<SparseTensorDialect, BuiltinDialect>(op->getDialect()) ||
         isa<tensor::DimOp, tensor::EmptyOp, tensor::InsertOp>(op);
}

} // namespace

bool passesValuesAlong(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return !isa<ShapedType>(select.getCondition().getType());
  return isa<BranchOpInterface, RegionBranchOpInterface, func::CallOp, func::ReturnOp, scf::YieldOp,
             scf::ConditionOp, affine::AffineYieldOp>(op) &&
         !isa<scf::ForallOp>(op);
}

bool hasSemiringOps(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<UnaryOp, BinaryOp, sparse_tensor::ReduceOp, sparse_tensor::SelectOp>(inner)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

void reencode(OpOperand &operand, Attribute encoding) {
  auto op = cast<DestinationStyleOpInterface>(operand.getOwner());
  reencodeOperand(operand, encoding);
  if (op.isDpsInit(&operand))
    reencodeResult(op.getTiedOpResult(&operand), encoding);
}

void densify(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get()))
      reencodeOperand(operand, nullptr);
  for (OpResult result : op->getResults())
    if (isSparse(result))
      reencodeResult(result, nullptr);
}

LogicalResult normalize(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (hasSparseOperandOrResult(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    IRRewriter rewriter(op);
    if (isa<NewOp, OutOp>(op))
      return op->emitError("a model cannot open files: make the tensor an argument or a result, "
                           "and name the file with --input=@FILE or --output=@FILE");
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      normalizeLinalg(linalgOp);
    } else if (auto alloc = dyn_cast<bufferization::AllocTensorOp>(op)) {
      if (alloc.getCopy())
        rewriter.replaceOp(op, alloc.getCopy());
      else
        rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, alloc.getType(), alloc.getDynamicSizes());
    } else if (isa<bufferization::DeallocTensorOp>(op)) {
      rewriter.eraseOp(op);
    } else if (!keepsSparseOperands(op)) {
      densify(op);
    }
  }
  return success();
}

} // namespace mlc::sparse
