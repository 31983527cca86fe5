#include "compiler/simplify/slices.h"

#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

// Each of these reads `ranges` of an operation's result from its operands, if it can.
Value readThrough(OpBuilder &builder, tensor::ExtractSliceOp outer, SliceRanges ranges,
                  Sizes &sizes) {
  if (outer.getDroppedDims().any())
    return nullptr;
  for (auto [range, base] : llvm::zip_equal(ranges, getRanges(outer, sizes)))
    range = {sizes.add(base.offset, range.offset * base.stride), range.extent,
             range.stride * base.stride};
  return cut(builder, outer.getLoc(), sizes, outer.getSource(), ranges);
}

Value readThrough(OpBuilder &builder, tensor::ConcatOp concat, SliceRanges ranges, Sizes &sizes) {
  SliceRange &range = ranges[concat.getDim()];
  if (!range.offset.isStatic() || !range.extent.isStatic() || !range.stride.is(1))
    return nullptr;
  for (Value part : concat.getInputs()) {
    Size extent = sizes.of(part, concat.getDim());
    if (!extent.isStatic() || range.offset.factor < 0)
      return nullptr;
    if (range.offset.factor + range.extent.factor <= extent.factor)
      return cut(builder, concat.getLoc(), sizes, part, ranges);
    range.offset.factor -= extent.factor;
  }
  return nullptr;
}

Value readThrough(OpBuilder &builder, tensor::PadOp pad, SliceRanges ranges, Sizes &sizes) {
  Value padding = pad.getConstantPaddingValue();
  if (!padding || pad.getRegion().isAncestor(padding.getParentRegion()))
    return nullptr;
  SmallVector<OpFoldResult> lows = pad.getMixedLowPad(), highs = pad.getMixedHighPad();
  for (auto [dim, range] : llvm::enumerate(ranges)) {
    Size real = sizes.of(pad.getSource(), dim), low = sizes.of(lows[dim]);
    if (isZeroInteger(lows[dim]) && isZeroInteger(highs[dim]))
      continue;
    if (range == SliceRange{{0}, sizes.of(pad, dim)}) {
      range.extent = real;
      continue;
    }
    if (!range.stride.is(1) || !range.offset.isStatic() || !range.extent.isStatic() ||
        !real.isStatic() || !low.isStatic())
      return nullptr;
    int64_t begin = range.offset.factor - low.factor, end = begin + range.extent.factor;
    int64_t first = std::max<int64_t>(begin, 0), last = std::min(end, real.factor);
    if (first >= last)
      return nullptr;
    lows[dim] = builder.getIndexAttr(first - begin);
    highs[dim] = builder.getIndexAttr(end - last);
    range = {{first}, {last - first}};
  }
  Value source = cut(builder, pad.getLoc(), sizes, pad.getSource(), ranges);
  return builder.createOrFold<tensor::PadOp>(pad.getLoc(), Type(), source, lows, highs, padding);
}

} // namespace

SliceRanges getRanges(tensor::ExtractSliceOp slice, Sizes &sizes) {
  SliceRanges ranges;
  for (auto [offset, extent, stride] :
       llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides()))
    ranges.push_back({sizes.of(offset), sizes.of(extent), sizes.of(stride)});
  return ranges;
}

SliceRanges getWholeRanges(ArrayRef<Size> shape) {
  return llvm::map_to_vector(shape, [](const Size &size) { return SliceRange{{0}, size}; });
}

Value cut(OpBuilder &builder, Location loc, Sizes &sizes, Value tensor,
          ArrayRef<SliceRange> ranges) {
  if (ranges.empty() || ranges == ArrayRef(getWholeRanges(sizes.shapeOf(tensor))))
    return tensor;
  Shape shape = llvm::map_to_vector(ranges, [](const SliceRange &range) { return range.extent; });
  Type type = getElementTypeOrSelf(tensor);
  // MLIR allows no slice of a dimension of size 0.
  if (tensor.getDefiningOp<tensor::EmptyOp>() || llvm::is_contained(shape, Size{0}))
    return createEmpty(builder, loc, sizes, shape, type);
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return createFill(builder, loc, sizes, shape, fill.value(), type);
  SmallVector<OpFoldResult> offsets, strides;
  for (const SliceRange &range : ranges) {
    offsets.push_back(sizes.build(builder, loc, range.offset));
    strides.push_back(sizes.build(builder, loc, range.stride));
  }
  return tensor::ExtractSliceOp::create(builder, loc, tensor, offsets,
                                        sizes.build(builder, loc, shape), strides);
}

void foldSlices(func::FuncOp function) {
  Sizes sizes(function);
  function.walk([&](tensor::ExtractSliceOp slice) {
    Value result = slice;
    OpBuilder builder(slice);
    // What comes back may be a slice again.
    for (auto next = slice; next && isDense(next) && next.getSource().getDefiningOp();) {
      Value simpler =
          llvm::TypeSwitch<Operation *, Value>(next.getSource().getDefiningOp())
              .Case<tensor::ExtractSliceOp, tensor::ConcatOp, tensor::PadOp>([&](auto op) {
                return isDense(op) ? readThrough(builder, op, getRanges(next, sizes), sizes)
                                   : nullptr;
              })
              .Default(Value());
      if (!simpler)
        break;
      result = simpler;
      next = result.getDefiningOp<tensor::ExtractSliceOp>();
    }
    if (result != slice)
      slice.replaceAllUsesWith(
          createReshape(builder, slice.getLoc(), sizes, result, sizes.shapeOf(slice)));
  });
  eraseDeadOps(function);
}

} // namespace mlc
