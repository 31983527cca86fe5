#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/slices.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// The one slice of `result` that all its users take, in its own block.
std::optional<SliceRanges> getOnlySlice(Value result, Sizes &sizes) {
  std::optional<SliceRanges> only;
  for (Operation *user : result.getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || !isDense(slice) || slice->getBlock() != result.getParentBlock())
      return std::nullopt;
    SliceRanges ranges = getRanges(slice, sizes);
    if (only && *only != ranges)
      return std::nullopt;
    only = ranges;
  }
  auto isEarly = [&](const SliceRange &range) {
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
  std::optional<SliceRanges> wanted = getOnlySlice(result, sizes);
  if (!wanted)
    return false;
  SliceRanges whole = getWholeRanges(getLoopSizes(op, sizes)), loops = whole;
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

  // The checks that keep the slice inside its tensor stand just before it.
  SmallVector<Operation *> slices(result.getUsers());
  op->moveBefore(*llvm::min_element(slices, std::mem_fn(&Operation::isBeforeInBlock)));
  OpBuilder builder(op);
  Location loc = op.getLoc();
  for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
    if (llvm::none_of(map.getResults(), isCut))
      continue;
    SliceRanges ranges = getWholeRanges(sizes.shapeOf(operand.get()));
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

} // namespace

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
