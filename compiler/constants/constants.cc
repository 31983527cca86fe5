#include "compiler/constants/constants.h"

#include "compiler/support/invariant.h"
#include "runtime/mapped_files.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace mlc {
namespace {

WeightArena &getArena(MLIRContext *context) {
  return context->getOrLoadDialect<MlcDialect>()->weights;
}

} // namespace

int64_t getElementBytes(Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType))
    return 2 * getElementBytes(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(elementType))
    return static_cast<int64_t>(llvm::PowerOf2Ceil(vector.getShape().back())) *
           (vector.getNumElements() / vector.getShape().back()) *
           getElementBytes(vector.getElementType());
  if (!elementType.isIntOrFloat())
    return sizeof(int64_t);
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8)));
}

std::optional<ConstantData> getConstantData(Attribute attribute) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
    const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob)
      return std::nullopt;
    return ConstantData{blob->getData()};
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
  if (!dense)
    return std::nullopt;
  auto integer = dyn_cast<IntegerType>(dense.getElementType());
  if (!integer || (integer.getWidth() >= 8 && llvm::isPowerOf2_32(integer.getWidth())))
    return ConstantData{dense.getRawData(), dense.isSplat()};

  // An attribute packs bits and odd widths more tightly than memory does.
  int64_t width = getElementBytes(integer);
  int64_t count = dense.isSplat() ? 1 : dense.getNumElements();
  MutableArrayRef<char> bytes = allocateWeightBytes(dense.getContext(), count * width);
  auto values = dense.value_begin<APInt>();
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(&bytes[i * width], (*values++).zext(width * 8).getRawData(), width);
  return ConstantData{bytes, dense.isSplat()};
}

std::optional<ConstantData> getConstantData(Value value) {
  if (auto weight = value.getDefiningOp<WeightOp>())
    return getConstantData(weight.getValue());
  Attribute attribute;
  if (!matchPattern(value, m_Constant(&attribute)))
    return std::nullopt;
  return getConstantData(attribute);
}

bool isStoredConstant(Value value) {
  std::optional<ConstantData> data = getConstantData(value);
  return data && !data->isSplat && !data->bytes.empty();
}

ArrayRef<char> getStoredBytes(Value value) {
  return expect(getConstantData(value), "a weight is a constant").bytes;
}

TypedAttr getConstantAttr(RankedTensorType type, ArrayRef<char> bytes) {
  // A name that is already taken costs a search through its numbered variants.
  std::string name = "bytes_" + llvm::utostr(static_cast<uint32_t>(llvm::hash_combine(
                                    static_cast<const void *>(bytes.data()), bytes.size())));
  return DenseResourceElementsAttr::get(type, name,
                                        UnmanagedAsmResourceBlob::allocateWithAlign(bytes, 1));
}

Value createConstant(OpBuilder &builder, Location loc, RankedTensorType type,
                     ArrayRef<char> bytes) {
  return arith::ConstantOp::create(builder, loc, getConstantAttr(type, bytes));
}

MutableArrayRef<char> allocateWeightBytes(MLIRContext *context, size_t size) {
  return getArena(context).allocate(size);
}

MutableArrayRef<char> allocateConstantBytes(MLIRContext *context, size_t size) {
  return getArena(context).allocateFreeable(size);
}

void freeUnusedConstants(ModuleOp module) {
  SmallVector<const char *> used;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr constant) {
    if (const AsmResourceBlob *blob = constant.getRawHandle().getBlob())
      used.push_back(blob->getData().data());
  });
  module.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  getArena(module.getContext()).keepOnly(used);
}

Value createPackedWeight(OpBuilder &builder, Location loc, PackedType type, size_t size,
                         ArrayRef<char> source, std::function<void(MutableArrayRef<char>)> fill) {
  MutableArrayRef<char> bytes = allocateWeightBytes(builder.getContext(), size);
  WeightArena &arena = getArena(builder.getContext());
  arena.fillLater([fill = std::move(fill), bytes, hold = arena.hold(source.data())]() mutable {
    fill(bytes);
    hold.reset();
  });
  auto storage = RankedTensorType::get({static_cast<int64_t>(size)}, builder.getI8Type());
  return WeightOp::create(builder, loc, type, cast<ElementsAttr>(getConstantAttr(storage, bytes)));
}

void finishPackedWeights(MLIRContext *context) { getArena(context).finishFilling(); }

void releaseMappedPages(ArrayRef<char> bytes) {
  constexpr size_t worthReleasing = size_t{128} << 10;
  if (bytes.size() >= worthReleasing && mlcIsInMappedFile(bytes.begin(), bytes.end()))
    discardPages(bytes);
}

} // namespace mlc
