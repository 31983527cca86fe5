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
  // The first of the series that needs it.
  Operation *reader;
  // The launch that writes it in place, if one does.
  LaunchOp producer;
  SmallVector<OpFoldResult> offsets, sizes;
};

// Concatenations of which each starts with the one before, as those of a dense block do. They share
// the last one's buffer.
using Series = SmallVector<tensor::ConcatOp>;

bool hasStaticElements(Type type) {
  return cast<ShapedType>(type).hasStaticShape() && cast<ShapedType>(type).getNumElements() > 0;
}

// Bufferization would let a loop write to views that it carries, so a series lies in the function's
// own block.
bool maySucceed(tensor::ConcatOp next, tensor::ConcatOp concat) {
  auto isStatic = [](tensor::ConcatOp op) {
    return llvm::all_of(op.getOperandTypes(), hasStaticElements) && hasStaticElements(op.getType());
  };
  return next && isa<func::FuncOp>(concat->getParentOp()) &&
         next->getBlock() == concat->getBlock() && next.getDim() == concat.getDim() &&
         next.getNumOperands() > 1 && concat->isBeforeInBlock(next) && isStatic(concat) &&
         isStatic(next);
}

// Gives one concatenation that starts with the result of `concat` its operands instead.
void flattenIntoUser(tensor::ConcatOp concat) {
  for (Operation *user : concat->getUsers()) {
    auto next = dyn_cast<tensor::ConcatOp>(user);
    if (!maySucceed(next, concat) || next.getOperand(0) != concat.getResult())
      continue;
    next->eraseOperand(0);
    return next->insertOperands(0, concat.getInputs());
  }
}

// The shortest later concatenation whose operands start with those of `concat`.
tensor::ConcatOp findExtension(tensor::ConcatOp concat) {
  ValueRange inputs = concat.getInputs();
  tensor::ConcatOp best;
  for (Operation *user : inputs.front().getUsers())
    if (auto next = dyn_cast<tensor::ConcatOp>(user);
        maySucceed(next, concat) && next.getNumOperands() > inputs.size() &&
        llvm::equal(next.getInputs().take_front(inputs.size()), inputs) &&
        (!best || next.getNumOperands() < best.getNumOperands()))
      best = next;
  return best;
}

// The launch that makes `input` for one place of the series alone, in a destination of its own.
LaunchOp getSoleProducer(Value input, const Series &series) {
  tensor::ConcatOp concat = series.back();
  auto launch = input.getDefiningOp<LaunchOp>();
  return launch && llvm::count(concat.getInputs(), input) == 1 &&
                 llvm::all_of(input.getUsers(),
                              [&](Operation *user) { return llvm::is_contained(series, user); }) &&
                 launch->getNumResults() == 1 && launch->getBlock() == concat->getBlock() &&
                 launch.getOutputs()[0].getDefiningOp<tensor::EmptyOp>()
             ? launch
             : nullptr;
}

// Also gives the result's sizes.
SmallVector<Part> listParts(const Series &series, SmallVector<OpFoldResult> &sizes) {
  tensor::ConcatOp concat = series.back();
  ImplicitLocOpBuilder b(concat.getLoc(), series.front());
  size_t axis = concat.getDim();
  SmallVector<Part> parts;
  SmallVector<OpFoldResult> offsets(concat.getRank(), b.getIndexAttr(0));
  for (Value input : concat.getInputs()) {
    Operation *reader =
        *llvm::find_if(series, [&](Operation *op) { return op->getNumOperands() > parts.size(); });
    Part part{input, reader, getSoleProducer(input, series), offsets};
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

// Those of a series overlap, so none of them may be overwritten.
void replaceWithViews(const Series &series, Value buffer) {
  for (tensor::ConcatOp concat : series) {
    ImplicitLocOpBuilder b(concat.getLoc(), concat);
    Value view = buffer;
    if (concat != series.back())
      view = createView(b, buffer,
                        {.input = concat,
                         .offsets = SmallVector<OpFoldResult>(concat.getRank(), b.getIndexAttr(0)),
                         .sizes = tensor::getMixedSizes(b, b.getLoc(), concat)});
    Value result = bufferization::ToTensorOp::create(
        b, memref::getTensorTypeFromMemRefType(view.getType()), view, /*restrict=*/true,
        /*writable=*/series.size() == 1);
    concat.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(concat.getType(), result));
    concat.erase();
  }
}

void concatenateInBuffer(const Series &series) {
  tensor::ConcatOp last = series.back();
  SmallVector<OpFoldResult> sizes;
  SmallVector<Part> parts = listParts(series, sizes);
  ImplicitLocOpBuilder b(last.getLoc(), chooseProducers(series.front(), parts, sizes));
  auto buffer = memref::AllocOp::create(b, sizes, last.getType().getElementType());
  for (Part &part : parts) {
    b.setInsertionPoint(part.producer ? part.producer : part.reader);
    Value view = createView(b, buffer, part);
    if (LaunchOp old = part.producer)
      LaunchOp::create(b, old.getLoc(), old.getKernel(), old.getInputs(), view, old.getReadsOuts())
          ->setDiscardableAttrs(old->getDiscardableAttrDictionary());
    else
      bufferization::MaterializeInDestinationOp::create(b, Type(), part.input, view,
                                                        /*restrict=*/false, /*writable=*/true);
  }
  replaceWithViews(series, buffer);
  for (Part &part : parts)
    if (part.producer)
      part.producer.erase();
}

} // namespace

void concatenateInBuffers(func::FuncOp function) {
  SmallVector<tensor::ConcatOp> all;
  function.walk([&](tensor::ConcatOp concat) { all.push_back(concat); });
  DenseSet<Operation *> done;
  for (tensor::ConcatOp first : all) {
    if (done.contains(first))
      continue;
    Series series;
    for (tensor::ConcatOp next = first; next; next = findExtension(next)) {
      series.push_back(next);
      flattenIntoUser(next);
    }
    done.insert_range(series);
    concatenateInBuffer(series);
  }
}

} // namespace mlc
