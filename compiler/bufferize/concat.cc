// A concatenation is written into a buffer from the start. As a chain of insertions, it would take
// one-shot bufferization's analysis the cube of its length.
#include "compiler/bufferize/steps.h"
#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace mlc {
namespace {

struct Part {
  Value input;
  // The launch that writes it in place, if one does.
  LaunchOp producer;
  SmallVector<OpFoldResult> offsets, sizes;
};

// The launch that makes `input` for `concat` alone, in a destination of its own.
LaunchOp getSoleProducer(Value input, tensor::ConcatOp concat) {
  auto launch = input.getDefiningOp<LaunchOp>();
  return launch && input.hasOneUse() && launch->getNumResults() == 1 &&
                 launch->getBlock() == concat->getBlock() &&
                 launch.getOutputs()[0].getDefiningOp<tensor::EmptyOp>()
             ? launch
             : nullptr;
}

// Also gives the result's sizes.
SmallVector<Part> listParts(tensor::ConcatOp concat, SmallVector<OpFoldResult> &sizes) {
  ImplicitLocOpBuilder b(concat.getLoc(), concat);
  size_t axis = concat.getDim();
  SmallVector<Part> parts;
  SmallVector<OpFoldResult> offsets(concat.getRank(), b.getIndexAttr(0));
  for (Value input : concat.getInputs()) {
    Part part{input, getSoleProducer(input, concat), offsets};
    part.sizes =
        tensor::getMixedSizes(b, b.getLoc(), part.producer ? part.producer.getOutputs()[0] : input);
    offsets[axis] = affine::makeComposedFoldedAffineApply(
        b, b.getLoc(), b.getAffineSymbolExpr(0) + b.getAffineSymbolExpr(1),
        {offsets[axis], part.sizes[axis]});
    if (parts.empty() || part.producer)
      sizes = part.sizes;
    parts.push_back(part);
  }
  sizes[axis] = offsets[axis];
  for (auto [size, declared] : llvm::zip_equal(sizes, concat.getType().getShape()))
    if (ShapedType::isStatic(declared))
      size = b.getIndexAttr(declared);
  // MLIR allows no view that starts at the end of a dimension, even an empty one.
  llvm::erase_if(parts, [](const Part &part) { return llvm::any_of(part.sizes, isZeroInteger); });
  return parts;
}

// The result must exist before its first part is written, so only a launch that comes after all the
// sizes can write in place. Returns where the result is first needed.
Operation *chooseProducers(tensor::ConcatOp concat, MutableArrayRef<Part> parts,
                           ArrayRef<OpFoldResult> sizes) {
  DominanceInfo dominance;
  Operation *first = concat;
  for (Part &part : parts) {
    auto isKnown = [&](OpFoldResult size) {
      auto value = dyn_cast<Value>(size);
      return !value || dominance.properlyDominates(value, part.producer);
    };
    if (part.producer && !(llvm::all_of(sizes, isKnown) && llvm::all_of(part.offsets, isKnown)))
      part.producer = nullptr;
    if (part.producer && part.producer->isBeforeInBlock(first))
      first = part.producer;
  }
  return first;
}

// A view has the operand's shape, which may leave open a size that happens to be known.
Value createView(ImplicitLocOpBuilder &b, Value buffer, Part part) {
  for (auto [size, declared] :
       llvm::zip_equal(part.sizes, cast<ShapedType>(part.input.getType()).getShape()))
    if (ShapedType::isDynamic(declared))
      size = getValueOrCreateConstantIndexOp(b, b.getLoc(), size);
  SmallVector<OpFoldResult> steps(part.sizes.size(), b.getIndexAttr(1));
  return memref::SubViewOp::create(b, buffer, part.offsets, part.sizes, steps);
}

} // namespace

void concatenateInBuffer(tensor::ConcatOp concat) {
  SmallVector<OpFoldResult> sizes;
  SmallVector<Part> parts = listParts(concat, sizes);
  ImplicitLocOpBuilder b(concat.getLoc(), chooseProducers(concat, parts, sizes));
  auto buffer = memref::AllocOp::create(b, sizes, concat.getType().getElementType());
  for (Part &part : parts) {
    b.setInsertionPoint(part.producer ? part.producer : concat.getOperation());
    Value view = createView(b, buffer, part);
    if (LaunchOp old = part.producer)
      LaunchOp::create(b, old.getLoc(), old.getKernel(), old.getInputs(), view, old.getReadsOuts())
          ->setDiscardableAttrs(old->getDiscardableAttrDictionary());
    else
      bufferization::MaterializeInDestinationOp::create(b, Type(), part.input, view,
                                                        /*restrict=*/false, /*writable=*/true);
  }
  b.setInsertionPoint(concat);
  Value result = bufferization::ToTensorOp::create(
      b, memref::getTensorTypeFromMemRefType(buffer.getType()), buffer, /*restrict=*/true,
      /*writable=*/true);
  concat.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(concat.getType(), result));
  concat.erase();
  for (Part &part : parts)
    if (part.producer)
      part.producer.erase();
}

} // namespace mlc
