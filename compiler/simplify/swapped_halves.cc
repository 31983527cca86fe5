// Rotary embeddings are exported as a concatenation of two halves that change places.
#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/slices.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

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
  SliceRanges half = getWholeRanges(sizes.shapeOf(slice.getSource()));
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

} // namespace

void foldSwappedHalves(func::FuncOp function) {
  Sizes sizes(function);
  function.walk([&](tensor::ConcatOp concat) { foldSwap(concat, sizes); });
  eraseDeadOps(function);
}

} // namespace mlc
