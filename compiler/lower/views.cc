// Views become explicit sizes and strides. Upstream's pass cannot expand into several dynamic
// sizes, such as a batch and a length, and confuses the unit dimensions that a slice drops.
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

struct Layout {
  // Any buffer with the same base pointer.
  Value storage;
  Value offset;
  SmallVector<Value> sizes;
  SmallVector<Value> strides;
};

SmallVector<Value> getValues(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> mixed) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), mixed);
}

// Views are lowered in order, so a buffer that is one has already become a reinterpret_cast.
Layout readLayout(ImplicitLocOpBuilder &b, Value buffer) {
  for (memref::CastOp cast; (cast = buffer.getDefiningOp<memref::CastOp>()) &&
                            isa<MemRefType>(cast.getSource().getType());)
    buffer = cast.getSource();
  if (auto view = buffer.getDefiningOp<memref::ReinterpretCastOp>();
      view && isa<MemRefType>(view.getSource().getType()))
    return {view.getSource(), getValues(b, view.getMixedOffsets()).front(),
            getValues(b, view.getMixedSizes()), getValues(b, view.getMixedStrides())};
  auto metadata = memref::ExtractStridedMetadataOp::create(b, buffer);
  return {metadata.getBaseBuffer(), getValues(b, metadata.getConstifiedMixedOffset()).front(),
          getValues(b, metadata.getConstifiedMixedSizes()),
          getValues(b, metadata.getConstifiedMixedStrides())};
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::ExpandShapeOp expand, const Layout &source) {
  Layout layout{source.storage, source.offset, getValues(b, expand.getMixedOutputShape())};
  layout.strides.resize(layout.sizes.size(), arith::ConstantIndexOp::create(b, 1));
  for (auto [group, innermost] : llvm::zip(expand.getReassociationIndices(), source.strides)) {
    layout.strides[group.back()] = innermost;
    for (int64_t dim : llvm::reverse(llvm::drop_end(group)))
      layout.strides[dim] =
          b.createOrFold<arith::MulIOp>(layout.strides[dim + 1], layout.sizes[dim + 1]);
  }
  return layout;
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::CollapseShapeOp collapse, const Layout &source) {
  Layout layout{source.storage, source.offset};
  for (const ReassociationIndices &group : collapse.getReassociationIndices()) {
    Value size = source.sizes[group.front()];
    Value stride = source.strides[group.front()];
    for (int64_t dim : llvm::drop_begin(group)) {
      if (collapse.getSrcType().getDimSize(dim) == 1)
        continue;
      size = b.createOrFold<arith::MulIOp>(size, source.sizes[dim]);
      stride = source.strides[dim];
    }
    layout.sizes.push_back(size);
    layout.strides.push_back(stride);
  }
  return layout;
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::SubViewOp slice, const Layout &source) {
  Layout layout{source.storage, source.offset};
  ArrayRef<int64_t> wanted = slice.getType().getShape();
  for (auto [known, offset, size, step, stride] :
       llvm::zip(slice.getStaticSizes(), getValues(b, slice.getMixedOffsets()),
                 getValues(b, slice.getMixedSizes()), getValues(b, slice.getMixedStrides()),
                 source.strides)) {
    layout.offset =
        b.createOrFold<arith::AddIOp>(layout.offset, b.createOrFold<arith::MulIOp>(stride, offset));
    if (wanted.empty() || wanted.front() != known)
      continue;
    wanted = wanted.drop_front();
    layout.sizes.push_back(size);
    layout.strides.push_back(b.createOrFold<arith::MulIOp>(stride, step));
  }
  return layout;
}

template <typename Op>
void lowerView(Op view) {
  ImplicitLocOpBuilder b(view.getLoc(), view);
  Layout layout = getLayout(b, view, readLayout(b, view->getOperand(0)));

  auto type = cast<MemRefType>(view.getType());
  auto merge = [&](ArrayRef<int64_t> known, ValueRange values) {
    SmallVector<OpFoldResult> merged;
    for (auto [number, value] : llvm::zip(known, values))
      merged.push_back(ShapedType::isStatic(number) ? b.getIndexAttr(number) : OpFoldResult(value));
    return merged;
  };
  auto [strides, offset] = type.getStridesAndOffset();
  Value result = memref::ReinterpretCastOp::create(
      b, type, layout.storage, merge(offset, layout.offset).front(),
      merge(type.getShape(), layout.sizes), merge(strides, layout.strides));
  view.replaceAllUsesWith(result);
  view.erase();
}

void resolveMetadata(memref::ExtractStridedMetadataOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Layout layout = readLayout(b, op.getSource());
  SmallVector<Value> results = {layout.storage, layout.offset};
  if (layout.storage.getType() != op.getBaseBuffer().getType())
    results.front() = memref::ExtractStridedMetadataOp::create(b, layout.storage).getBaseBuffer();
  llvm::append_range(results, llvm::concat<Value>(layout.sizes, layout.strides));
  op->replaceAllUsesWith(results);
  op.erase();
}

void resolveDim(memref::DimOp dim) {
  std::optional<int64_t> axis = dim.getConstantIndex();
  auto type = dyn_cast<MemRefType>(dim.getSource().getType());
  if (!type || !axis || *axis < 0 || *axis >= type.getRank())
    return;
  ImplicitLocOpBuilder b(dim.getLoc(), dim);
  dim.replaceAllUsesWith(readLayout(b, dim.getSource()).sizes[*axis]);
  dim.erase();
}

} // namespace

LogicalResult lowerViews(func::FuncOp function) {
  function.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::SubViewOp>(
            [](auto view) { lowerView(view); })
        .Case<memref::ExtractStridedMetadataOp>(resolveMetadata)
        .Case<memref::DimOp>(resolveDim);
  });
  // Most buffers only give their address to a kernel, and now need no descriptor.
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : llvm::reverse(ops))
    if (isOpTriviallyDead(op))
      op->erase();
  return success();
}

} // namespace mlc
