#include "compiler/simplify/boxes.h"

#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {
namespace {

BoxTensor withAllDims(Value value) {
  BoxTensor tensor{value};
  for (int64_t dim = 0; dim < cast<RankedTensorType>(value.getType()).getRank(); ++dim)
    tensor.dims.push_back(dim);
  return tensor;
}

BoxTensor withDroppedDims(Value value, const llvm::SmallBitVector &dropped) {
  BoxTensor tensor{value, {}, /*isSlice=*/true};
  for (unsigned dim = 0, next = 0; dim < dropped.size(); ++dim)
    tensor.dims.push_back(dropped[dim] ? std::nullopt : std::optional(next++));
  return tensor;
}

SmallVector<bool> findWholeDims(OffsetSizeAndStrideOpInterface slice, Value large, Sizes &sizes) {
  SmallVector<bool> isWhole;
  for (auto [dim, offset, extent, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides()))
    isWhole.push_back(isZeroInteger(offset) && (isOneInteger(stride) || isOneInteger(extent)) &&
                      sizes.of(extent) == sizes.of(large, dim) &&
                      isa<Value>(extent) != sizes.of(extent).isStatic());
  return isWhole;
}

// Whether `tensor` is being assembled from nothing, as opposed to updated.
bool isUnderAssembly(Value tensor) {
  while (true) {
    tensor = stripReshapes(tensor);
    if (auto insert = tensor.getDefiningOp<tensor::InsertSliceOp>())
      tensor = insert.getDest();
    else if (auto view = getProducer(tensor); isView(view))
      tensor = view->getOperand(0);
    else
      return isa_and_present<tensor::EmptyOp, linalg::FillOp>(tensor.getDefiningOp());
  }
}

// A slice without its dimensions of size 1.
Value createSlice(OpBuilder &builder, Location loc, Value source, ArrayRef<OpFoldResult> offsets,
                  ArrayRef<OpFoldResult> extents, ArrayRef<OpFoldResult> strides) {
  SmallVector<int64_t> shape = decomposeMixedValues(extents).first;
  llvm::erase(shape, 1);
  auto type = RankedTensorType::get(shape, getElementTypeOrSelf(source));
  return tensor::ExtractSliceOp::create(builder, loc, type, source, offsets, extents, strides);
}

} // namespace

std::optional<Box> matchBox(Operation *op, Sizes &sizes) {
  if (!isa<tensor::PadOp, tensor::ConcatOp, tensor::ExtractSliceOp, tensor::InsertSliceOp>(op) ||
      !isDense(op))
    return std::nullopt;
  Box box{op, {withAllDims(op->getOperand(0))}, withAllDims(op->getResult(0))};
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    if (!pad.getConstantPaddingValue())
      return std::nullopt;
    for (auto [low, high] : llvm::zip_equal(pad.getMixedLowPad(), pad.getMixedHighPad()))
      box.isWhole.push_back(isZeroInteger(low) && isZeroInteger(high));
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    box.inputs = llvm::map_to_vector(concat.getInputs(), withAllDims);
    box.isWhole.assign(concat.getRank(), true);
    box.isWhole[concat.getDim()] = false;
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    box.result = withDroppedDims(slice, slice.getDroppedDims());
    box.isWhole = findWholeDims(slice, slice.getSource(), sizes);
  } else {
    auto insert = cast<tensor::InsertSliceOp>(op);
    if (!isUnderAssembly(insert.getDest()))
      return std::nullopt;
    box.inputs = {withDroppedDims(insert.getSource(), insert.getDroppedDims()),
                  withAllDims(insert.getDest())};
    box.isWhole = findWholeDims(insert, insert.getDest(), sizes);
  }

  // Types that know more about a size than their neighbours cannot be rebuilt from them.
  for (auto [dim, isWhole] : llvm::enumerate(box.isWhole)) {
    auto extent = [dim](const BoxTensor &tensor) {
      std::optional<unsigned> own = tensor.dims[dim];
      return own ? cast<RankedTensorType>(tensor.value.getType()).getDimSize(*own) : 1;
    };
    if (isWhole && llvm::any_of(box.inputs, [&](const BoxTensor &input) {
          return extent(input) != extent(box.result);
        }))
      return std::nullopt;
  }
  return box;
}

Value rebuildBox(OpBuilder &builder, Sizes &sizes, const Box &box, ValueRange inputs,
                 ArrayRef<unsigned> origins) {
  Location loc = box.op->getLoc();
  if (llvm::all_of(origins, [&](unsigned origin) { return box.isWhole[origin]; }))
    return inputs.front();
  auto select = [&](ArrayRef<OpFoldResult> old) {
    return llvm::map_to_vector(origins, [&](unsigned origin) { return old[origin]; });
  };
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(box.op)) {
    SmallVector<OpFoldResult> offsets = select(slice.getMixedOffsets());
    SmallVector<OpFoldResult> extents = select(slice.getMixedSizes());
    SmallVector<OpFoldResult> strides = select(slice.getMixedStrides());
    for (auto [dim, origin] : llvm::enumerate(origins))
      if (box.isWhole[origin])
        extents[dim] = sizes.build(builder, loc, sizes.of(inputs.back(), dim));
    if (inputs.size() == 1)
      return createSlice(builder, loc, inputs[0], offsets, extents, strides);
    return tensor::InsertSliceOp::create(builder, loc, inputs[0], inputs[1], offsets, extents,
                                         strides);
  }

  auto type = cast<RankedTensorType>(inputs.front().getType());
  SmallVector<int64_t> shape(type.getShape());
  unsigned axis = 0;
  for (auto [dim, origin] : llvm::enumerate(origins)) {
    if (box.isWhole[origin])
      continue;
    shape[dim] = cast<RankedTensorType>(box.result.value.getType()).getDimSize(origin);
    axis = dim;
  }
  auto pad = dyn_cast<tensor::PadOp>(box.op);
  if (!pad)
    return tensor::ConcatOp::create(builder, loc, type.clone(shape), axis, inputs);
  Value padding = pad.getConstantPaddingValue();
  if (pad.getRegion().isAncestor(padding.getParentRegion()))
    padding = builder.clone(*padding.getDefiningOp())->getResult(0);
  return tensor::PadOp::create(builder, loc, type.clone(shape), inputs.front(),
                               select(pad.getMixedLowPad()), select(pad.getMixedHighPad()),
                               padding);
}

} // namespace mlc
