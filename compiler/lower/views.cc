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
  Value offset;
  SmallVector<Value> sizes;
  SmallVector<Value> strides;
};

SmallVector<Value> getValues(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> mixed) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), mixed);
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::ExpandShapeOp expand, const Layout &source) {
  Layout layout{source.offset, getValues(b, expand.getMixedOutputShape())};
  layout.strides.resize(layout.sizes.size(), arith::ConstantIndexOp::create(b, 1));
  for (auto [group, innermost] : llvm::zip(expand.getReassociationIndices(), source.strides)) {
    layout.strides[group.back()] = innermost;
    for (int64_t dim : llvm::reverse(llvm::drop_end(group)))
      layout.strides[dim] =
          arith::MulIOp::create(b, layout.strides[dim + 1], layout.sizes[dim + 1]);
  }
  return layout;
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::CollapseShapeOp collapse, const Layout &source) {
  Layout layout{source.offset};
  for (const ReassociationIndices &group : collapse.getReassociationIndices()) {
    Value size = source.sizes[group.front()];
    Value stride = source.strides[group.front()];
    for (int64_t dim : llvm::drop_begin(group)) {
      if (collapse.getSrcType().getDimSize(dim) == 1)
        continue;
      size = arith::MulIOp::create(b, size, source.sizes[dim]);
      stride = source.strides[dim];
    }
    layout.sizes.push_back(size);
    layout.strides.push_back(stride);
  }
  return layout;
}

Layout getLayout(ImplicitLocOpBuilder &b, memref::SubViewOp slice, const Layout &source) {
  Layout layout{source.offset};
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
  auto source = memref::ExtractStridedMetadataOp::create(b, view->getOperand(0));
  Layout layout = getLayout(b, view, {source.getOffset(), source.getSizes(), source.getStrides()});

  auto type = cast<MemRefType>(view.getType());
  auto merge = [&](ArrayRef<int64_t> known, ValueRange values) {
    SmallVector<OpFoldResult> merged;
    for (auto [number, value] : llvm::zip(known, values))
      merged.push_back(ShapedType::isStatic(number) ? b.getIndexAttr(number) : OpFoldResult(value));
    return merged;
  };
  auto [strides, offset] = type.getStridesAndOffset();
  Value result = memref::ReinterpretCastOp::create(
      b, type, source.getBaseBuffer(), merge(offset, layout.offset).front(),
      merge(type.getShape(), layout.sizes), merge(strides, layout.strides));
  view.replaceAllUsesWith(result);
  view.erase();
}

} // namespace

LogicalResult lowerViews(func::FuncOp function) {
  function.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::SubViewOp>(
            [](auto view) { lowerView(view); });
  });
  return success();
}

} // namespace mlc
