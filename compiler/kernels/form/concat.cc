#include "compiler/kernels/form/concat.h"

#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace mlc {

// The launch that makes `input` for `concat` alone, in a destination of its own.
static LaunchOp getSoleProducer(Value input, tensor::ConcatOp concat) {
  auto launch = input.getDefiningOp<LaunchOp>();
  return launch && input.hasOneUse() && launch->getNumResults() == 1 &&
                 launch->getBlock() == concat->getBlock() &&
                 launch.getOutputs()[0].getDefiningOp<tensor::EmptyOp>()
             ? launch
             : nullptr;
}

void concatenateInPlace(tensor::ConcatOp concat) {
  if (concat.getType().getEncoding() || llvm::none_of(concat.getInputs(), [&](Value input) {
        return getSoleProducer(input, concat);
      }))
    return;
  // MLIR allows no slice that starts at the end of a dimension, even an empty one.
  for (Value input : concat.getInputs())
    if (llvm::is_contained(cast<ShapedType>(input.getType()).getShape(), 0))
      return;
  struct Part {
    size_t number;
    Value input;
    LaunchOp producer;
    SmallVector<OpFoldResult> offsets, sizes;
  };
  ImplicitLocOpBuilder b(concat.getLoc(), concat);
  int64_t rank = concat.getRank();
  auto axis = static_cast<int64_t>(concat.getDim());
  SmallVector<Part> parts;
  SmallVector<OpFoldResult> offsets(rank, b.getIndexAttr(0)), ones(rank, b.getIndexAttr(1));
  for (Value input : concat.getInputs()) {
    LaunchOp producer = getSoleProducer(input, concat);
    Value shaped = producer ? producer.getOutputs()[0] : input;
    parts.push_back(
        {parts.size(), input, producer, offsets, tensor::getMixedSizes(b, b.getLoc(), shaped)});
    offsets[axis] = affine::makeComposedFoldedAffineApply(
        b, b.getLoc(), b.getAffineSymbolExpr(0) + b.getAffineSymbolExpr(1),
        {offsets[axis], parts.back().sizes[axis]});
  }
  SmallVector<OpFoldResult> sizes = parts.front().sizes;
  for (const Part &part : parts)
    if (part.producer)
      sizes = part.sizes;
  sizes[axis] = offsets[axis];

  // The result must exist before its first part is written, so only a launch that comes after all
  // the sizes can write in place.
  DominanceInfo dominance;
  for (Part &part : parts) {
    auto isKnown = [&](OpFoldResult size) {
      auto value = dyn_cast<Value>(size);
      return !value || dominance.properlyDominates(value, part.producer);
    };
    if (part.producer && !(llvm::all_of(sizes, isKnown) && llvm::all_of(part.offsets, isKnown)))
      part.producer = nullptr;
  }
  auto placeOf = [&](const Part &part) {
    return part.producer ? part.producer : concat.getOperation();
  };
  llvm::sort(parts, [&](const Part &x, const Part &y) {
    return placeOf(x) == placeOf(y) ? x.number < y.number : placeOf(x)->isBeforeInBlock(placeOf(y));
  });

  b.setInsertionPoint(placeOf(parts.front()));
  Value result = tensor::EmptyOp::create(b, sizes, concat.getType().getElementType());
  for (Part &part : parts) {
    b.setInsertionPoint(placeOf(part));
    // A slice has the operand's type, which may leave open a size that happens to be known.
    for (auto [size, declared] :
         llvm::zip(part.sizes, cast<ShapedType>(part.input.getType()).getShape()))
      if (ShapedType::isDynamic(declared))
        size = getValueOrCreateConstantIndexOp(b, b.getLoc(), size);
    if (part.producer) {
      part.producer.getOutputsMutable().assign(
          tensor::ExtractSliceOp::create(b, result, part.offsets, part.sizes, ones));
      b.setInsertionPointAfter(part.producer);
    }
    result = tensor::InsertSliceOp::create(b, part.input, result, part.offsets, part.sizes, ones);
  }
  b.setInsertionPoint(concat);
  concat.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(concat.getType(), result));
  concat.erase();
}

} // namespace mlc
