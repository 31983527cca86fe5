#include "compiler/emit/arguments.h"

#include "compiler/constants/constants.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlc {

SmallVector<Value> flattenOperands(ImplicitLocOpBuilder &b, ValueRange operands) {
  SmallVector<Value> values;
  for (Value operand : operands) {
    values.push_back(operand);
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (!type)
      continue;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        values.push_back(b.createOrFold<memref::DimOp>(operand, axis));
    if (type.getLayout().isIdentity())
      continue;
    auto metadata = memref::ExtractStridedMetadataOp::create(b, operand);
    values.push_back(metadata.getOffset());
    for (auto [known, stride] : llvm::zip(type.getStridesAndOffset().first, metadata.getStrides()))
      if (ShapedType::isDynamic(known))
        values.push_back(stride);
  }
  return values;
}

Type eraseOffset(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || memref.getLayout().isIdentity())
    return type;
  return MemRefType::Builder(memref).setLayout(StridedLayoutAttr::get(
      type.getContext(), ShapedType::kDynamic, memref.getStridesAndOffset().first));
}

Value takeValue(ValueRange &values) { return std::exchange(values, values.drop_front()).front(); }

BufferArgument takeBuffer(KernelBuilder &b, MemRefType type, ValueRange &values) {
  auto take = [&](int64_t known) {
    return ShapedType::isDynamic(known) ? b.toIndex(takeValue(values)) : known;
  };
  Value base = takeValue(values);
  BufferArgument buffer{{{base}, type.getElementType()},
                        llvm::map_to_vector(type.getShape(), take)};
  int64_t elementBytes = getElementBytes(type.getElementType());
  if (type.getLayout().isIdentity()) {
    buffer.view.strides = rowMajorStrides(buffer.sizes, elementBytes);
    return buffer;
  }
  Index offset = take(ShapedType::kDynamic) * elementBytes;
  // At the launch the buffer is not a pointer yet, and only its sizes are wanted.
  if (!isa<MemRefType>(base.getType()))
    buffer.view.base = b.advance(buffer.view.base, offset);
  for (int64_t stride : type.getStridesAndOffset().first)
    buffer.view.strides.push_back(take(stride) * elementBytes);
  return buffer;
}

} // namespace mlc
