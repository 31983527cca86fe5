#include "compiler/simplify/boxes.h"
#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// The part of one dimension or loop that is wanted.
struct Range {
  Size offset{0}, extent, stride{1};
  bool operator==(const Range &) const = default;
};
using Ranges = SmallVector<Range>;

Ranges getRanges(tensor::ExtractSliceOp slice, Sizes &sizes) {
  Ranges ranges;
  for (auto [offset, extent, stride] :
       llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides()))
    ranges.push_back({sizes.of(offset), sizes.of(extent), sizes.of(stride)});
  return ranges;
}

Ranges getWholeRanges(ArrayRef<Size> shape) {
  return llvm::map_to_vector(shape, [](const Size &size) { return Range{{0}, size}; });
}

Value cut(OpBuilder &builder, Location loc, Sizes &sizes, Value tensor, ArrayRef<Range> ranges) {
  if (ranges.empty() || ranges == ArrayRef(getWholeRanges(sizes.shapeOf(tensor))))
    return tensor;
  Shape shape = llvm::map_to_vector(ranges, [](const Range &range) { return range.extent; });
  Type type = getElementTypeOrSelf(tensor);
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return createEmpty(builder, loc, sizes, shape, type);
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return createFill(builder, loc, sizes, shape, fill.value(), type);
  SmallVector<OpFoldResult> offsets, strides;
  for (const Range &range : ranges) {
    offsets.push_back(sizes.build(builder, loc, range.offset));
    strides.push_back(sizes.build(builder, loc, range.stride));
  }
  return tensor::ExtractSliceOp::create(builder, loc, tensor, offsets,
                                        sizes.build(builder, loc, shape), strides);
}

// The one slice of `result` that all its users take.
std::optional<Ranges> getOnlySlice(Value result, Sizes &sizes) {
  std::optional<Ranges> only;
  for (Operation *user : result.getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || !isDense(slice))
      return std::nullopt;
    Ranges ranges = getRanges(slice, sizes);
    if (only && *only != ranges)
      return std::nullopt;
    only = ranges;
  }
  auto isEarly = [&](const Range &range) {
    return sizes.isKnownOnEntry(range.offset) && sizes.isKnownOnEntry(range.extent) &&
           range.stride.isStatic();
  };
  return only && llvm::all_of(*only, isEarly) ? only : std::nullopt;
}

// Makes `op` compute only the slice that is used. Its operands become slices in turn.
bool shrink(GenericOp op, Sizes &sizes) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (op->getNumResults() != 1 || !maps.back().isProjectedPermutation() || !isPure(op))
    return false;
  Value result = op.getResult(0);
  std::optional<Ranges> wanted = getOnlySlice(result, sizes);
  if (!wanted)
    return false;
  Ranges whole = getWholeRanges(getLoopSizes(op, sizes)), loops = whole;
  for (auto [dim, range] : llvm::enumerate(*wanted))
    loops[maps.back().getDimPosition(dim)] = range;
  auto isCut = [&](AffineExpr expr) {
    return llvm::any_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return expr.isFunctionOfDim(loop) && loops[loop] != whole[loop];
    });
  };
  for (AffineMap map : maps)
    for (AffineExpr expr : map.getResults())
      if (!isa<AffineDimExpr>(expr) && isCut(expr))
        return false;

  OpBuilder builder(op);
  Location loc = op.getLoc();
  for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
    if (llvm::none_of(map.getResults(), isCut))
      continue;
    Ranges ranges = getWholeRanges(sizes.shapeOf(operand.get()));
    for (auto [dim, expr] : llvm::enumerate(map.getResults()))
      if (isCut(expr))
        ranges[dim] = loops[map.getDimPosition(dim)];
    operand.set(cut(builder, loc, sizes, operand.get(), ranges));
  }
  SmallVector<AffineExpr> oldLoops;
  SmallVector<Value> offsets;
  for (auto [loop, range] : llvm::enumerate(loops)) {
    oldLoops.push_back(builder.getAffineDimExpr(loop) * range.stride.factor);
    if (range.offset.is(0))
      continue;
    oldLoops.back() = oldLoops.back() + builder.getAffineSymbolExpr(offsets.size());
    offsets.push_back(
        getValueOrCreateConstantIndexOp(builder, loc, sizes.build(builder, loc, range.offset)));
  }
  replaceLoops(op, AffineMap::get(loops.size(), offsets.size(), oldLoops, op.getContext()),
               op.getIteratorTypesArray(), offsets);

  SmallVector<Operation *> slices(result.getUsers());
  auto shapes =
      llvm::map_to_vector(slices, [&](Operation *s) { return sizes.shapeOf(s->getResult(0)); });
  result.setType(op.getOutputs()[0].getType());
  for (auto [slice, shape] : llvm::zip_equal(slices, shapes)) {
    builder.setInsertionPoint(slice);
    slice->getResult(0).replaceAllUsesWith(createReshape(builder, loc, sizes, result, shape));
    slice->erase();
  }
  return true;
}

// The tensor of which `value` is a half along `axis`, with the operation that is applied to it.
struct Half {
  Value source;
  GenericOp operation;
};

std::optional<Half> matchHalf(Value value, unsigned axis, bool isUpper, Sizes &sizes) {
  GenericOp op = getProducer(value);
  if (op) {
    if (!isElementwise(op) || op.getNumDpsInputs() != 1 || op.hasIndexSemantics() ||
        !llvm::all_equal(op.getIndexingMapsArray()) ||
        op->getOperand(0).getType() != value.getType() ||
        !llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
          return isScalarOp(&inner) && isPure(&inner) && !isExpensive(&inner);
        }))
      return std::nullopt;
    value = op->getOperand(0);
  }
  auto slice = value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || !isDense(slice) || slice.getDroppedDims().any())
    return std::nullopt;
  Ranges half = getWholeRanges(sizes.shapeOf(slice.getSource()));
  std::optional<Size> extent = half[axis].extent.dividedBy({2});
  if (!extent || !extent->isStatic())
    return std::nullopt;
  half[axis] = {isUpper ? *extent : Size{0}, *extent};
  return half == getRanges(slice, sizes) ? std::optional(Half{slice.getSource(), op})
                                         : std::nullopt;
}

Value applyOperation(OpBuilder &builder, Half half, Value element) {
  if (!half.operation)
    return element;
  IRMapping mapping;
  mapping.map(half.operation.getBody()->getArgument(0), element);
  for (Operation &inner : half.operation.getBody()->without_terminator())
    builder.clone(inner, mapping);
  return mapping.lookupOrDefault(getYielded(half.operation));
}

// Sees the axis as 2 x half, and reads the outer dimension backwards.
void foldSwap(tensor::ConcatOp concat, Sizes &sizes) {
  if (concat.getInputs().size() != 2 || !isDense(concat))
    return;
  unsigned axis = concat.getDim();
  std::optional<Half> first = matchHalf(concat.getInputs()[0], axis, /*isUpper=*/true, sizes);
  std::optional<Half> second = matchHalf(concat.getInputs()[1], axis, /*isUpper=*/false, sizes);
  if (!first || !second || first->source != second->source ||
      first->source.getType() != concat.getType())
    return;
  OpBuilder builder(concat);
  Location loc = concat.getLoc();
  Shape shape = sizes.shapeOf(first->source), split = shape;
  split[axis].factor /= 2;
  split.insert(split.begin() + axis, Size{2});
  SmallVector<AffineExpr> exprs(builder.getMultiDimIdentityMap(split.size()).getResults());
  exprs[axis] = 1 - exprs[axis];
  Input input{createReshape(builder, loc, sizes, first->source, split),
              AffineMap::get(split.size(), 0, exprs, builder.getContext())};
  GenericOp swap = createElementwise(
      builder, loc, sizes, split, concat.getType().getElementType(), input,
      [&](OpBuilder &body, ValueRange x) {
        Value index = linalg::IndexOp::create(body, loc, axis);
        Value zero = arith::ConstantIndexOp::create(body, loc, 0);
        Value isFirst = arith::CmpIOp::create(body, loc, arith::CmpIPredicate::eq, index, zero);
        Value ifFirst = applyOperation(body, *first, x[0]);
        return arith::SelectOp::create(body, loc, isFirst, ifFirst,
                                       applyOperation(body, *second, x[0]));
      });
  concat.replaceAllUsesWith(createReshape(builder, loc, sizes, swap.getResult(0), shape));
}

// Each of these reads `ranges` of an operation's result from its operands, if it can.
Value readThrough(OpBuilder &builder, tensor::ExtractSliceOp outer, Ranges ranges, Sizes &sizes) {
  if (outer.getDroppedDims().any())
    return nullptr;
  for (auto [range, base] : llvm::zip_equal(ranges, getRanges(outer, sizes)))
    range = {sizes.add(base.offset, range.offset * base.stride), range.extent,
             range.stride * base.stride};
  return cut(builder, outer.getLoc(), sizes, outer.getSource(), ranges);
}

Value readThrough(OpBuilder &builder, tensor::ConcatOp concat, Ranges ranges, Sizes &sizes) {
  Range &range = ranges[concat.getDim()];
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

Value readThrough(OpBuilder &builder, tensor::PadOp pad, Ranges ranges, Sizes &sizes) {
  Value padding = pad.getConstantPaddingValue();
  if (!padding || pad.getRegion().isAncestor(padding.getParentRegion()))
    return nullptr;
  SmallVector<OpFoldResult> lows = pad.getMixedLowPad(), highs = pad.getMixedHighPad();
  for (auto [dim, range] : llvm::enumerate(ranges)) {
    Size real = sizes.of(pad.getSource(), dim), low = sizes.of(lows[dim]);
    if (isZeroInteger(lows[dim]) && isZeroInteger(highs[dim]))
      continue;
    if (range == Range{{0}, sizes.of(pad, dim)}) {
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

void foldSwappedHalves(func::FuncOp function) {
  Sizes sizes(function);
  function.walk([&](tensor::ConcatOp concat) { foldSwap(concat, sizes); });
  eraseDeadOps(function);
}

void pushSlicesUp(func::FuncOp function) {
  bool changed = false;
  {
    Sizes sizes(function);
    for (GenericOp op : llvm::to_vector(llvm::reverse(collectGenerics(function))))
      changed |= shrink(op, sizes);
  }
  if (changed)
    refineAxes(function);
}

} // namespace mlc
