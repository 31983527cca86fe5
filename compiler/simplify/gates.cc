// A recurrent cell cuts one product into gates, and combines them element by element. Read at
// constant indices of an axis of their own, by one operation, they can share the product's kernel.
#include "compiler/simplify/generics.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// A product, or its epilogue, of which only slices are used.
bool isSlicedProduct(GenericOp op) {
  auto isProduct = [](Value value) {
    GenericOp producer = getProducer(value);
    return producer && isContraction(producer);
  };
  return op->getNumResults() == 1 && op.getResult(0).hasNUsesOrMore(2) &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::ExtractSliceOp>) &&
         (isContraction(op) || (isElementwise(op) && llvm::any_of(op.getInputs(), isProduct)));
}

// With many rows, a product gains more from blocking them than from keeping its gates.
bool hasFewRows(Operation *slice) {
  int64_t rank = cast<ShapedType>(slice->getResult(0).getType()).getRank();
  return rank == 1 || (rank == 2 && isa<scf::ForOp>(slice->getParentOp()));
}

// The users of a product's slices, if they are elementwise and take them as they lie.
SetVector<Operation *> getReaders(Value product) {
  SetVector<Operation *> readers;
  for (Operation *slice : product.getUsers()) {
    for (OpOperand &use : slice->getUses()) {
      GenericOp user = asGeneric(use.getOwner());
      if (!user || user.getNumReductionLoops() || user->getBlock() != product.getParentBlock() ||
          !hasFewRows(slice) || !user.isDpsInput(&use) ||
          !user.getMatchingIndexingMap(&use).isIdentity() ||
          !user.getIndexingMapsArray().back().isIdentity())
        return {};
      readers.insert(user);
    }
  }
  return readers;
}

// Whether a slice takes one of several equal parts of the last axis.
bool isEqualPart(tensor::ExtractSliceOp slice, Sizes &sizes) {
  if (slice.getDroppedDims().any() || !slice.hasUnitStride())
    return false;
  Shape whole = sizes.shapeOf(slice.getSource()), part = sizes.shapeOf(slice);
  int64_t width = slice.getStaticSizes().back(), offset = slice.getStaticOffsets().back();
  return width > 1 && offset >= 0 && offset % width == 0 && whole.back().isStatic() &&
         whole.back().factor % width == 0 && whole.back().factor > width &&
         ArrayRef(whole).drop_back() == ArrayRef(part).drop_back();
}

// Whether a slice takes one known index of the last axis but one, and all of the others.
bool isGate(tensor::ExtractSliceOp slice, Sizes &sizes) {
  Shape others = sizes.shapeOf(slice.getSource());
  if (others.size() < 2 || !slice.hasUnitStride())
    return false;
  size_t axis = others.size() - 2;
  others.erase(others.begin() + axis);
  return slice.getDroppedDims()[axis] && !slice.isDynamicOffset(axis) &&
         others == sizes.shapeOf(slice);
}

// Gives `last` the work and the result of `first`, which it reads, unless that is needed sooner.
bool merge(GenericOp first, GenericOp last) {
  if (!isElementwise(first) || !isElementwise(last))
    return false;
  SmallVector<Operation *> views;
  auto isLate = [&](Operation *user) {
    return !last->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(last);
  };
  for (Operation *user : first->getUsers()) {
    if (isLate(user))
      continue;
    if (!isReshape(user) || user->getBlock() != last->getBlock() ||
        !llvm::all_of(user->getUsers(), isLate) || llvm::is_contained(user->getUsers(), last))
      return false;
    views.push_back(user);
  }
  auto reads = llvm::filter_to_vector(last.getDpsInputOperands(), [&](OpOperand *input) {
    return input->get().getDefiningOp() == first;
  });
  if (reads.size() != 1 || !last.getMatchingIndexingMap(reads[0]).isIdentity() ||
      !linalg::areElementwiseOpsFusable(reads[0]))
    return false;
  IRRewriter rewriter(last);
  FailureOr<linalg::ElementwiseOpFusionResult> fused =
      linalg::fuseElementwiseOps(rewriter, reads[0]);
  if (failed(fused))
    return false;
  for (Operation *view : views)
    view->moveAfter(last);
  for (auto [original, replacement] : fused->replacements)
    original.replaceAllUsesWith(replacement);
  last.erase();
  first.erase();
  return true;
}

bool splitIntoGates(Value product, Sizes &sizes) {
  auto slices = llvm::map_to_vector(product.getUsers(), llvm::CastTo<tensor::ExtractSliceOp>);
  SmallVector<Operation *> readers = getReaders(product).takeVector();
  llvm::sort(readers, [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  if (readers.empty() || readers.size() > 2 ||
      !llvm::all_of(slices, [&](tensor::ExtractSliceOp slice) {
        return slice.getType() == slices[0].getType() && isEqualPart(slice, sizes);
      }))
    return false;
  if (readers.size() == 2 && !merge(cast<GenericOp>(readers[0]), cast<GenericOp>(readers[1])))
    return false;

  Shape shape = sizes.shapeOf(product);
  int64_t width = slices[0].getStaticSizes().back();
  shape.back().factor /= width;
  shape.push_back({width});
  for (tensor::ExtractSliceOp slice : slices) {
    OpBuilder b(slice);
    SmallVector<OpFoldResult> offsets(shape.size(), b.getIndexAttr(0)),
        strides(shape.size(), b.getIndexAttr(1));
    SmallVector<OpFoldResult> extents = slice.getMixedSizes();
    offsets[shape.size() - 2] = b.getIndexAttr(slice.getStaticOffsets().back() / width);
    extents.insert(extents.end() - 1, b.getIndexAttr(1));
    slice.replaceAllUsesWith(Value(tensor::ExtractSliceOp::create(
        b, slice.getLoc(), slice.getType(), createReshape(b, slice.getLoc(), sizes, product, shape),
        offsets, extents, strides)));
  }
  return true;
}

bool readGatesInPlace(Value product, Sizes &sizes) {
  auto slices = llvm::map_to_vector(product.getUsers(), llvm::CastTo<tensor::ExtractSliceOp>);
  SetVector<Operation *> readers = getReaders(product);
  if (readers.size() != 1 ||
      !llvm::all_of(slices, [&](tensor::ExtractSliceOp slice) { return isGate(slice, sizes); }))
    return false;
  auto reader = cast<GenericOp>(readers[0]);
  SmallVector<AffineMap> maps = reader.getIndexingMapsArray();
  for (tensor::ExtractSliceOp slice : slices) {
    unsigned axis = slice.getType().getRank() - 1;
    for (OpOperand &use : llvm::make_early_inc_range(slice->getUses())) {
      AffineMap &map = maps[use.getOperandNumber()];
      map = map.insertResult(getAffineConstantExpr(slice.getStaticOffset(axis), map.getContext()),
                             axis);
      use.set(product);
    }
  }
  setIndexingMaps(reader, maps);
  return true;
}

// The last first, since a rewrite may erase the readers of its product.
bool rewriteSlicedProducts(func::FuncOp function, function_ref<bool(Value, Sizes &)> rewrite) {
  bool changed = false;
  for (GenericOp op : llvm::to_vector(llvm::reverse(collectGenerics(function)))) {
    if (!isSlicedProduct(op))
      continue;
    Sizes sizes(function);
    changed |= rewrite(op.getResult(0), sizes);
  }
  if (changed)
    eraseDeadOps(function);
  return changed;
}

} // namespace

void joinGates(func::FuncOp function) {
  if (rewriteSlicedProducts(function, splitIntoGates))
    refineAxes(function);
}

void indexGates(func::FuncOp function) { rewriteSlicedProducts(function, readGatesInPlace); }

} // namespace mlc
