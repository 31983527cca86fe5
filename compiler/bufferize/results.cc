// Results become out-parameters, and the operation that computes one writes straight into it.
#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/steps.h"
#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc {
namespace {

constexpr llvm::StringLiteral resultAttrName = "mlc.result";

// Upstream has no out-parameter of unknown rank, so such a result is handed over here.
void copyOutUnranked(ImplicitLocOpBuilder &b, Value buffer, int64_t index) {
  auto constant = [&](int64_t value) -> Value { return arith::ConstantIndexOp::create(b, value); };
  Value rank = memref::RankOp::create(b, buffer);
  Value shape =
      memref::AllocOp::create(b, MemRefType::get({ShapedType::kDynamic}, b.getIndexType()), rank);
  auto recordSize = [&](OpBuilder &body, Location loc, Value dim, ValueRange count) {
    Value size = memref::DimOp::create(body, loc, buffer, dim);
    memref::StoreOp::create(body, loc, size, shape, dim);
    scf::YieldOp::create(body, loc, arith::MulIOp::create(body, loc, count[0], size).getResult());
  };
  OpFoldResult count =
      scf::ForOp::create(b, constant(0), rank, constant(1), constant(1), recordSize).getResult(0);

  Type element = getElementTypeOrSelf(buffer);
  Value storage = CallRuntimeOp::create(b, MemRefType::get({}, element), "mlcRtResult",
                                        ValueRange{constant(index), rank, shape})
                      .getResult();
  auto flatten = [&](Value rowMajor) -> Value {
    return memref::ReinterpretCastOp::create(b, MemRefType::get({ShapedType::kDynamic}, element),
                                             rowMajor, b.getIndexAttr(0), count,
                                             OpFoldResult(b.getIndexAttr(1)));
  };
  Value from = flatten(buffer);
  linalg::CopyOp::create(b, from, flatten(storage));
}

LogicalResult numberResults(func::FuncOp function) {
  Operation *exit = function.front().getTerminator();
  ImplicitLocOpBuilder b(function.getLoc(), exit);
  llvm::BitVector unranked(function.getNumResults());
  for (auto [index, buffer] : llvm::enumerate(exit->getOperands())) {
    function.setResultAttr(index, resultAttrName, b.getI64IntegerAttr(int64_t(index)));
    if (isa<UnrankedMemRefType>(buffer.getType())) {
      copyOutUnranked(b, buffer, int64_t(index));
      unranked.set(index);
    }
  }
  exit->eraseOperands(unranked);
  return function.eraseResults(unranked);
}

// The sizes of a buffer that findWholeAllocation accepts, without reading any descriptor.
SmallVector<OpFoldResult> traceSizes(OpBuilder &builder, Value buffer) {
  Operation *op = buffer.getDefiningOp();
  if (auto alloc = dyn_cast<memref::AllocOp>(op))
    return alloc.getMixedSizes();
  if (auto expand = dyn_cast<memref::ExpandShapeOp>(op))
    return expand.getMixedOutputShape();
  SmallVector<OpFoldResult> sizes = traceSizes(builder, op->getOperand(0));
  auto collapse = dyn_cast<memref::CollapseShapeOp>(op);
  if (!collapse)
    return sizes;
  return llvm::map_to_vector(collapse.getReassociationIndices(), [&](ArrayRef<int64_t> group) {
    Value product = arith::ConstantIndexOp::create(builder, op->getLoc(), 1);
    for (int64_t dim : group)
      product = builder.createOrFold<arith::MulIOp>(
          op->getLoc(), product,
          getValueOrCreateConstantIndexOp(builder, op->getLoc(), sizes[dim]));
    return OpFoldResult(product);
  });
}

bool computeInPlace(linalg::CopyOp copy, MemRefType type, int64_t index) {
  Value buffer = copy.getInputs().front();
  memref::AllocOp alloc = findWholeAllocation(buffer);
  if (!alloc)
    return false;
  ImplicitLocOpBuilder b(copy.getLoc(), copy);
  SmallVector<Value> sizes;
  for (auto [dim, size] : llvm::enumerate(traceSizes(b, buffer)))
    if (type.isDynamicDim(dim))
      sizes.push_back(getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  if (!llvm::all_of(sizes, [&](Value size) { return hoistBefore(size, alloc); }))
    return false;
  b.setInsertionPoint(alloc);
  placeIn(alloc, ResultOp::create(b, type, sizes, index));
  copy.erase();
  return true;
}

LogicalResult bindOutParameters(func::FuncOp function) {
  llvm::BitVector bound(function.getNumArguments());
  for (BlockArgument parameter : function.getArguments()) {
    auto index = function.getArgAttrOfType<IntegerAttr>(parameter.getArgNumber(), resultAttrName);
    if (!index)
      continue;
    bound.set(parameter.getArgNumber());
    auto copy = cast<linalg::CopyOp>(*parameter.user_begin());
    auto type = cast<MemRefType>(parameter.getType());
    if (computeInPlace(copy, type, index.getInt()))
      continue;
    ImplicitLocOpBuilder b(copy.getLoc(), copy);
    parameter.replaceAllUsesWith(ResultOp::create(
        b, type, getDynamicSizes(b, copy.getInputs().front(), type), index.getInt()));
  }
  return function.eraseArguments(bound);
}

} // namespace

LogicalResult bindResults(ModuleOp module) {
  auto entries = llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                        [](func::FuncOp function) { return function.isPublic(); });
  for (func::FuncOp function : entries)
    if (failed(numberResults(function)))
      return failure();

  bufferization::BufferResultsToOutParamsOpts options;
  options.modifyPublicFunctions = true;
  options.filterFn = [&](func::FuncOp *function) { return llvm::is_contained(entries, *function); };
  options.memCpyFn = createCopy;
  if (failed(bufferization::promoteBufferResultsToOutParams(module, options)))
    return failure();

  for (func::FuncOp function : entries)
    if (failed(bindOutParameters(function)))
      return failure();
  return success();
}

} // namespace mlc
