#include "compiler/weights/packer.h"

#include "compiler/constants/constants.h"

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
  ArrayRef<char> bytes = getStoredBytes(factor.tensor());
  return {.bytes = bytes,
          .elementBytes = getElementBytes(type.getElementType()),
          .batch = axesOf(batch),
          .depth = axesOf(depth),
          .columns = axesOf(columns),
          .release = [bytes] { releaseMappedPages(bytes); }};
}

Value WeightPacker::pack(const Factor &factor, const Weight &weight, const Format &format) {
  auto function = factor.operand->getOwner()->getParentOfType<func::FuncOp>();
  OpBuilder b = OpBuilder::atBlockBegin(&function.front());
  auto type = b.getType<PackedType>(format.toAttr());
  Value &value = packed[{function, weight.bytes.data(), type.getAsOpaquePointer(), weight.batch,
                         weight.depth, weight.columns}];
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
