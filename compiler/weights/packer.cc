#include "compiler/weights/packer.h"

#include "compiler/constants/constants.h"
#include "compiler/quantized/view.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlc {

Weight viewWeight(const Factor &factor, ArrayRef<unsigned> batch, ArrayRef<unsigned> depth,
                  ArrayRef<unsigned> columns) {
  auto type = cast<RankedTensorType>(factor.tensor().getType());
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  auto axesOf = [&](ArrayRef<unsigned> loops) {
    Weight::Axes axes;
    for (unsigned loop : loops)
      if (std::optional<unsigned> axis =
              factor.map().getResultPosition(getAffineDimExpr(loop, type.getContext())))
        axes.push_back({type.getDimSize(*axis), strides[*axis]});
    return axes;
  };
  Weight weight{.elementBytes = getElementBytes(type.getElementType()),
                .batch = axesOf(batch),
                .depth = axesOf(depth),
                .columns = axesOf(columns),
                .kind = getNumberKind(type.getElementType())};
  auto quantized = factor.tensor().getDefiningOp<QuantizedOp>();
  if (!quantized) {
    weight.bytes = getStoredBytes(factor.tensor());
    weight.release = [bytes = weight.bytes] { releaseMappedPages(bytes); };
    return weight;
  }
  Loops parallel =
      llvm::filter_to_vector<4>(batch, [&](unsigned loop) { return factor.uses(loop); });
  llvm::append_range(parallel, columns);
  SmallVector<int64_t> sizes =
      getStaticLoopSizes(cast<linalg::LinalgOp>(factor.operand->getOwner()));
  weight.quantized = std::make_shared<QuantizedMatrix>(
      expect(viewQuantized(quantized, factor.map(), sizes, parallel, depth),
             "a quantised weight that is packed has blocks"));
  weight.bytes = getFieldBytes(quantized.getCode());
  weight.release = [matrix = weight.quantized] { releaseMappedPages(*matrix); };
  return weight;
}

Value WeightPacker::pack(const Factor &factor, const Weight &weight, const Format &format) {
  auto function = factor.operand->getOwner()->getParentOfType<func::FuncOp>();
  OpBuilder b = OpBuilder::atBlockBegin(&function.front());
  auto type = b.getType<PackedType>(format.toAttr());
  // Equal quantised weights have become one operation.
  const void *source =
      weight.quantized ? factor.tensor().getAsOpaquePointer() : weight.bytes.data();
  Value &value = packed[{function, source, type.getAsOpaquePointer(), weight.batch, weight.depth,
                         weight.columns}];
  if (value)
    return value;
  const Codec &codec = Codec::of(format.encoding);
  return value =
             createPackedWeight(b, factor.tensor().getLoc(), type, codec.measure(weight, format),
                                weight.bytes, [&codec, weight, format](MutableArrayRef<char> out) {
                                  codec.pack(weight, format, out.data());
                                });
}

} // namespace mlc
