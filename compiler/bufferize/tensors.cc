// The last changes to tensors, which decide whether bufferization copies them.
#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/steps.h"
#include "compiler/constants/constants.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

// Above this, a splat is filled in when it is needed instead of being stored.
constexpr int64_t largestStoredSplat = 4096;

void replace(Operation *op, Value value) {
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

void convertConstant(arith::ConstantOp constant) {
  auto type = dyn_cast<RankedTensorType>(constant.getType());
  if (!type)
    return;
  ImplicitLocOpBuilder b(constant.getLoc(), constant);
  auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
  if (!splat || type.getNumElements() <= largestStoredSplat ||
      !type.getElementType().isSignlessIntOrIndexOrFloat())
    return replace(constant, WeightOp::create(b, type, cast<ElementsAttr>(constant.getValue())));
  Value scalar = arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  replace(constant, linalg::FillOp::create(b, scalar, empty).getResult(0));
}

void convertPad(tensor::PadOp pad) {
  Value scalar = pad.getConstantPaddingValue();
  if (!scalar)
    return;
  ImplicitLocOpBuilder b(pad.getLoc(), pad);
  if (scalar.getParentRegion() == &pad.getRegion())
    scalar = b.clone(*scalar.getDefiningOp())->getResult(0);
  auto add = [&](OpFoldResult lhs, OpFoldResult rhs) {
    return b.createOrFold<arith::AddIOp>(getValueOrCreateConstantIndexOp(b, b.getLoc(), lhs),
                                         getValueOrCreateConstantIndexOp(b, b.getLoc(), rhs));
  };
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), pad.getSource());
  SmallVector<Value> padded;
  for (auto [dim, size, low, high] :
       llvm::enumerate(sizes, pad.getMixedLowPad(), pad.getMixedHighPad()))
    if (pad.getType().isDynamicDim(dim))
      padded.push_back(add(add(low, high), size));
  Value empty = tensor::EmptyOp::create(b, pad.getType(), padded);
  Value filled = linalg::FillOp::create(b, scalar, empty).getResult(0);
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  replace(pad, tensor::InsertSliceOp::create(b, pad.getSource(), filled, pad.getMixedLowPad(),
                                             sizes, strides));
}

// Whether `value` may be a view of a global that has room to grow.
bool viewsGrowingGlobal(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      value = insert.getDest();
    else if (isa<GrowOp, tensor::CastOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp>(op))
      value = op->getOperand(0);
    else
      return false;
  }
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  return function &&
         function.getArgAttr(cast<BlockArgument>(value).getArgNumber(), globalAttrName) &&
         !getGlobalBufferType(cast<ShapedType>(value.getType())).getLayout().isIdentity();
}

// Bufferization takes 0 times a dynamic size for a static size, which no collapse may have.
void replaceWithEmpty(tensor::CollapseShapeOp collapse) {
  ImplicitLocOpBuilder b(collapse.getLoc(), collapse);
  SmallVector<Value> sizes;
  for (auto [dim, group] : llvm::enumerate(collapse.getReassociationIndices())) {
    if (!collapse.getResultType().isDynamicDim(dim))
      continue;
    Value &size = sizes.emplace_back(arith::ConstantIndexOp::create(b, 1));
    for (int64_t part : group)
      size = b.createOrFold<arith::MulIOp>(size,
                                           b.createOrFold<tensor::DimOp>(collapse.getSrc(), part));
  }
  replace(collapse, tensor::EmptyOp::create(b, collapse.getResultType(), sizes));
}

// Bufferization copies whatever it collapses across a dynamic stride, even a unit dimension.
void convertCollapse(tensor::CollapseShapeOp collapse) {
  if (llvm::is_contained(collapse.getSrcType().getShape(), 0))
    return replaceWithEmpty(collapse);
  if (isRankReducedType(collapse.getSrcType(), collapse.getType()) !=
          SliceVerificationResult::Success ||
      !viewsGrowingGlobal(collapse.getSrc()))
    return;
  OpBuilder builder(collapse);
  replace(collapse, tensor::createCanonicalRankReducingExtractSliceOp(
                        builder, collapse.getLoc(), collapse.getSrc(), collapse.getResultType()));
}

// A buffer of unknown rank is always row-major, so that it can be returned with one memcpy.
void convertCast(tensor::CastOp cast) {
  if (cast.getType().hasRank() || !cast.getSource().getType().hasRank())
    return;
  OpBuilder builder(cast);
  cast.getSourceMutable().set(bufferization::AllocTensorOp::create(
      builder, cast.getLoc(), llvm::cast<RankedTensorType>(cast.getSource().getType()),
      ValueRange(), cast.getSource()));
}

// A step means nothing in a dimension of size 1, but hides from upstream which one a view drops.
template <typename Op>
void resetUnitSteps(Op slice) {
  SmallVector<OpFoldResult> steps = slice.getMixedStrides();
  for (auto [size, step] : llvm::zip(slice.getStaticSizes(), steps))
    if (size == 1)
      step = Builder(slice.getContext()).getIndexAttr(1);
  auto [known, dynamic] = decomposeMixedValues(steps);
  slice.setStaticStrides(known);
  slice.getStridesMutable().assign(dynamic);
}

// The analysis takes time with the square of a tensor's uses, and sizes are asked for often.
void convertDim(tensor::DimOp dim) {
  std::optional<int64_t> axis = dim.getConstantIndex();
  auto empty = dim.getSource().getDefiningOp<tensor::EmptyOp>();
  if (!empty || !axis || *axis < 0 || *axis >= empty.getType().getRank())
    return;
  OpBuilder builder(dim);
  replace(dim,
          getValueOrCreateConstantIndexOp(builder, dim.getLoc(), empty.getMixedSizes()[*axis]));
}

// CSE leaves many operations with one destination, of which all but one would get a copy.
void separateDestinations(Operation *op) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(op->getUses()));
  for (OpOperand *use : uses) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use->getOwner());
    if (!user || !user.isDpsInit(use) || (op->hasOneUse() && op->getBlock() == user->getBlock()))
      continue;
    // An insertion shares its destination with the slice that its source was computed in.
    if (isa<tensor::InsertSliceOp>(user) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<tensor::ExtractSliceOp>))
      continue;
    use->set(OpBuilder(user).clone(*op)->getResult(0));
  }
  if (op->use_empty())
    op->erase();
}

// Whether `tensor` will be a row-major buffer that is written only through its own users.
bool hasOwnBuffer(Value tensor) {
  if (auto launch = tensor.getDefiningOp<LaunchOp>()) {
    Value output = launch.getTiedOpOperand(cast<OpResult>(tensor))->get();
    return output.getDefiningOp<tensor::EmptyOp>() && output.hasOneUse();
  }
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto function = dyn_cast<func::FuncOp>(tensor.getParentBlock()->getParentOp());
  return argument && function && function.isPublic() &&
         !function.getArgAttr(argument.getArgNumber(), globalAttrName);
}

// The analysis takes time with the square of a tensor's uses, so it is not shown the kernels of
// every layer that read one mask or one weight.
void hideReads(Value tensor) {
  constexpr unsigned manyUses = 3;
  auto isRead = [](OpOperand &use) {
    auto launch = dyn_cast<LaunchOp>(use.getOwner());
    return launch && !launch.isDpsInit(&use);
  };
  if (!tensor.hasNUsesOrMore(manyUses))
    return;
  SmallVector<OpOperand *> reads(
      llvm::make_pointer_range(llvm::make_filter_range(tensor.getUses(), isRead)));
  if (auto weight = tensor.getDefiningOp<WeightOp>()) {
    for (OpOperand *read : reads)
      read->set(OpBuilder(read->getOwner()).clone(*weight)->getResult(0));
    return;
  }
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  // An input is never written. Another user of anything else could overwrite it.
  if (!type || reads.size() < manyUses || !hasOwnBuffer(tensor) ||
      (!isa<BlockArgument>(tensor) && !tensor.hasNUses(reads.size())))
    return;
  OpBuilder builder(tensor.getContext());
  builder.setInsertionPointAfterValue(tensor);
  Value buffer = bufferization::ToBufferOp::create(
      builder, tensor.getLoc(), MemRefType::get(type.getShape(), type.getElementType()), tensor,
      /*read_only=*/true);
  for (OpOperand *read : reads)
    read->set(buffer);
}

} // namespace

LogicalResult prepareTensors(func::FuncOp function) {
  concatenateInBuffers(function);
  function.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<arith::ConstantOp>(convertConstant)
        .Case<tensor::PadOp>(convertPad)
        .Case<tensor::CollapseShapeOp>(convertCollapse)
        .Case<tensor::CastOp>(convertCast)
        .Case<tensor::DimOp>(convertDim)
        .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>(
            [](auto slice) { resetUnitSteps(slice); });
  });
  SmallVector<Operation *> destinations;
  function.walk([&](linalg::FillOp fill) {
    if (fill.getOutputs().front().getDefiningOp<tensor::EmptyOp>())
      destinations.push_back(fill);
  });
  function.walk([&](tensor::EmptyOp empty) { destinations.push_back(empty); });
  llvm::for_each(destinations, separateDestinations);

  SetVector<Value> inputs;
  function.walk([&](LaunchOp launch) { inputs.insert_range(launch.getInputs()); });
  llvm::for_each(inputs, hideReads);
  return success();
}

LogicalResult markBoundary(func::FuncOp function) {
  if (!function.isPublic())
    return success();
  Operation *exit = function.front().getTerminator();
  ImplicitLocOpBuilder b(function.getLoc(), exit);
  SmallVector<Value> values;
  SmallVector<int64_t> globals;
  llvm::BitVector isState(function.getNumResults());
  for (OpOperand &result : exit->getOpOperands()) {
    if (auto global =
            function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), globalAttrName)) {
      isState.set(result.getOperandNumber());
      values.push_back(result.get());
      globals.push_back(global.getInt());
    } else if (Type type = result.get().getType(); !isa<ShapedType>(type)) {
      result.set(tensor::FromElementsOp::create(b, RankedTensorType::get({}, type), result.get()));
    }
  }
  if (!values.empty())
    StoreGlobalsOp::create(b, values, globals);
  exit->eraseOperands(isState);
  if (failed(function.eraseResults(isState)))
    return failure();
  function.setType(b.getFunctionType(function.getArgumentTypes(), exit->getOperandTypes()));

  // A global that is appended to is written only through mlc.grow.
  llvm::SmallDenseSet<int64_t> writable(llvm::from_range, globals);
  function.walk([&](GrowOp grow) { writable.erase(static_cast<int64_t>(grow.getGlobal())); });
  using bufferization::BufferizationDialect;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (!isa<TensorType>(type))
      continue;
    auto global = function.getArgAttrOfType<IntegerAttr>(index, globalAttrName);
    function.setArgAttr(index, BufferizationDialect::kWritableAttrName,
                        b.getBoolAttr(global && writable.contains(global.getInt())));
    function.removeArgAttr(index, BufferizationDialect::kBufferLayoutAttrName);
    if (global)
      function.setArgAttr(index, BufferizationDialect::kBufferLayoutAttrName,
                          getGlobalBufferType(cast<ShapedType>(type)).getLayout());
  }
  return success();
}

} // namespace mlc
