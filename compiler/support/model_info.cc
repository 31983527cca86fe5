#include "compiler/support/model_info.h"

#include "compiler/constants/constants.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlpack/dlpack.h>

using namespace mlir;

namespace mlc {
namespace {

// Above this, a weight stays where it lies until ownWeights, which copies it in parts and so never
// has it resident twice.
constexpr size_t largestRealignedWeight = size_t{1} << 20;
constexpr double largestWeight = 0x1p40;

std::optional<MlcElementType> describeElement(Type type, bool isUnsigned) {
  auto make = [&](DLDataTypeCode code) {
    return MlcElementType{static_cast<uint8_t>(code),
                          static_cast<uint8_t>(getElementBytes(type) * 8)};
  };
  if (type.isInteger(1))
    return make(kDLBool);
  if (type.isIndex() || type.isInteger(8) || type.isInteger(16) || type.isInteger(32) ||
      type.isInteger(64))
    return make(isUnsigned || type.isUnsignedInteger() ? kDLUInt : kDLInt);
  if (isa<Float16Type, Float32Type, Float64Type>(type))
    return make(kDLFloat);
  if (type.isBF16())
    return make(kDLBfloat);
  if (auto complex = dyn_cast<ComplexType>(type);
      complex && isa<Float32Type, Float64Type>(complex.getElementType()))
    return make(kDLComplex);
  return std::nullopt;
}

// Every element of a constant, at an address that suits its type.
std::optional<ArrayRef<char>> layOut(ElementsAttr value) {
  size_t width = getElementBytes(value.getElementType());
  auto sparse = dyn_cast<SparseElementsAttr>(value);
  std::optional<ConstantData> data =
      getConstantData(sparse ? sparse.getValues() : Attribute(value));
  if (!data)
    return std::nullopt;
  size_t size = value.getNumElements() * width;
  llvm::Align wanted(size > largestRealignedWeight ? width : size_t{MLC_ALIGNMENT});
  if (!sparse && !data->isSplat && size != 0 && llvm::isAddrAligned(wanted, data->bytes.data()))
    return data->bytes;

  MutableArrayRef<char> bytes = allocateWeightBytes(value.getContext(), size);
  if (sparse) {
    SmallVector<uint64_t> coordinates(sparse.getIndices().getValues<uint64_t>());
    int64_t rank = value.getShapedType().getRank();
    for (int64_t entry = 0; entry < sparse.getValues().getNumElements(); ++entry) {
      uint64_t position =
          ElementsAttr::getFlattenedIndex(value, ArrayRef(coordinates).slice(entry * rank, rank));
      std::memcpy(&bytes[position * width], &data->bytes[data->isSplat ? 0 : entry * width], width);
    }
  } else if (data->isSplat) {
    for (size_t offset = 0; offset < size; offset += width)
      std::memcpy(&bytes[offset], data->bytes.data(), width);
  } else {
    llvm::copy(data->bytes, bytes.begin());
    releaseMappedPages(data->bytes);
  }
  return bytes;
}

// Leaves the runtime's buffer for a message room for the source line.
std::string shorten(StringRef text) {
  constexpr size_t longest = 2000;
  return text.size() > longest ? text.take_front(longest).str() + "..." : text.str();
}

} // namespace

MlcErrorSite ModelInfo::addError(Location loc, StringRef message) {
  std::string text = describeError(loc, message);
  auto [site, isNew] = errorSites.try_emplace(text, errors.size() + 1);
  if (isNew)
    errors.push_back(std::move(text));
  return site->second;
}

FailureOr<int64_t> ModelInfo::addWeight(Location loc, Attribute value) {
  if (auto known = weightsByAttribute.find(value); known != weightsByAttribute.end())
    return known->second;
  auto elements = dyn_cast<ElementsAttr>(value);
  double count = 1;
  for (int64_t size : elements ? elements.getShapedType().getShape() : ArrayRef<int64_t>())
    count *= static_cast<double>(size);
  if (count > largestWeight)
    return emitError(loc, "this constant is too large to hold in memory");
  std::optional<ArrayRef<char>> bytes = elements ? layOut(elements) : std::nullopt;
  if (!bytes)
    return emitError(loc, "this constant has no numbers: they were elided, or are of a kind that "
                          "mlc does not read");
  auto [entry, isNew] = weightsByBytes.try_emplace({bytes->data(), bytes->size()}, weights.size());
  if (isNew)
    weights.push_back(*bytes);
  return weightsByAttribute[value] = entry->second;
}

FailureOr<ValueInfo> describeValue(Location loc, Type type, DictionaryAttr attributes) {
  if (!attributes)
    attributes = DictionaryAttr::get(loc.getContext());
  ValueInfo info;
  if (auto name = attributes.getAs<StringAttr>(nameAttrName))
    info.name = name.str();
  if (auto sparse = attributes.getAs<StringAttr>(sparseAttrName))
    info.sparse = sparse.str();

  std::optional<MlcElementType> element =
      describeElement(getElementTypeOrSelf(type), attributes.contains(unsignedAttrName));
  if (!element || isa<VectorType>(type))
    return emitError(loc) << "'" << info.name << "' has the type " << type
                          << "; inputs, results and state are scalars, tensors or memrefs of i1, "
                             "i8 to i64, index, f16, bf16, f32, f64 or complex numbers";
  info.element = *element;

  auto shaped = dyn_cast<ShapedType>(type);
  info.ranked = !shaped || shaped.hasRank();
  if (!shaped || !info.ranked)
    return info;
  if (shaped.getRank() > MLC_MAX_RANK)
    return emitError(loc) << "'" << info.name << "' has rank " << shaped.getRank()
                          << ", above the limit of " << int{MLC_MAX_RANK};
  for (int64_t size : shaped.getShape())
    info.shape.push_back(ShapedType::isDynamic(size) ? MLC_DYNAMIC : size);
  info.dimNames.resize(info.shape.size());
  if (auto names = attributes.getAs<ArrayAttr>(dimNamesAttrName);
      names && names.size() == info.shape.size())
    for (auto [name, attribute] : llvm::zip(info.dimNames, names))
      if (auto text = dyn_cast<StringAttr>(attribute))
        name = text.str();
  return info;
}

std::string describeError(Location loc, StringRef message) {
  // Of several locations that were fused, the place and the quote must be those of one.
  StringAttr quote;
  loc->walk([&](Location part) {
    auto fused = dyn_cast<FusedLoc>(part);
    auto metadata = fused ? dyn_cast_if_present<DictionaryAttr>(fused.getMetadata()) : nullptr;
    quote = metadata ? metadata.getAs<StringAttr>("mlc.quote") : nullptr;
    if (!quote)
      return WalkResult::advance();
    loc = part;
    return WalkResult::interrupt();
  });

  std::string text;
  if (auto place = loc->findInstanceOf<FileLineColLoc>(); place && place.getLine() != 0)
    text = llvm::formatv("{0}:{1}:{2}: ", place.getFilename().getValue(), place.getLine(),
                         place.getColumn());
  if (auto named = loc->findInstanceOf<NameLoc>())
    text += shorten(named.getName()) + ": ";
  if (message.starts_with(text))
    text.clear();
  return text + shorten(message) + (quote ? "\n" + quote.str() : "");
}

} // namespace mlc
