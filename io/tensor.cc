#include "io/tensor.h"

#include "io/error.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"

#include <sys/mman.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>

using namespace llvm;

namespace mlc::io {
namespace {

constexpr size_t maxRank = 16;
constexpr size_t alignment = 64;
constexpr size_t hugePage = 2 << 20;

constexpr std::pair<StringLiteral, DLDataType> typeNames[] = {
    {"f16", {kDLFloat, 16, 1}},
    {"bf16", {kDLBfloat, 16, 1}},
    {"f32", f32Type},
    {"f64", f64Type},
    {"i1", boolType},
    {"i8", {kDLInt, 8, 1}},
    {"i16", {kDLInt, 16, 1}},
    {"i32", {kDLInt, 32, 1}},
    {"i64", i64Type},
    {"ui8", ui8Type},
    {"ui16", {kDLUInt, 16, 1}},
    {"ui32", {kDLUInt, 32, 1}},
    {"ui64", {kDLUInt, 64, 1}},
    {"complex<f32>", {kDLComplex, 64, 1}},
    {"complex<f64>", {kDLComplex, 128, 1}},
};

std::vector<int64_t> rowMajorStrides(ArrayRef<int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::shared_ptr<char> allocateZeros(size_t bytes) {
  size_t boundary = bytes >= 2 * hugePage ? hugePage : alignment;
  std::shared_ptr<void> block(std::calloc(bytes + boundary, 1), std::free);
  if (!block)
    return nullptr;
  char *base = static_cast<char *>(block.get());
  char *start = base + (-reinterpret_cast<uintptr_t>(base) & (boundary - 1));
  if (boundary == hugePage)
    madvise(start, bytes, MADV_HUGEPAGE);
  return {block, start};
}

char *gather(char *out, const char *in, ArrayRef<int64_t> shape, const int64_t *strides,
             int64_t width) {
  if (shape.empty())
    return std::copy_n(in, width, out);
  if (shape.size() == 1 && strides[0] == 1)
    return std::copy_n(in, shape[0] * width, out);
  for (int64_t index = 0; index < shape[0]; ++index)
    out = gather(out, in + index * strides[0] * width, shape.drop_front(), strides + 1, width);
  return out;
}

__int128 exactInteger(const Tensor &tensor, int64_t index) {
  int64_t bits = tensor.integer(index);
  return tensor.type().code == kDLUInt ? __int128(static_cast<uint64_t>(bits)) : __int128(bits);
}

} // namespace

std::string typeName(DLDataType type) {
  for (auto [name, known] : typeNames)
    if (known == type)
      return name.str();
  return formatv("<DLPack type {0} of {1} bits>", +type.code, +type.bits);
}

std::optional<DLDataType> parseTypeName(StringRef name) {
  std::string spelling = name.lower();
  spelling = StringSwitch<std::string>(spelling)
                 .Case("index", "i64")
                 .Case("bool", "i1")
                 .Case("cf64", "complex<f32>")
                 .Case("cf128", "complex<f64>")
                 .Default(spelling);
  if (spelling.starts_with("si"))
    spelling.erase(0, 1);
  else if (spelling.starts_with("u") && !spelling.starts_with("ui"))
    spelling.insert(1, "i");
  for (auto [known, type] : typeNames)
    if (known == spelling)
      return type;
  return std::nullopt;
}

bool holds(DLDataType type, __int128 value) {
  if (type.code == kDLInt)
    return value >= minIntN(type.bits) && value <= maxIntN(type.bits);
  return value >= 0 && value <= (type.code == kDLBool ? 1 : maxUIntN(type.bits));
}

std::string describe(ArrayRef<int64_t> shape, DLDataType type) {
  std::string text;
  for (int64_t size : shape)
    text += (size < 0 ? "?" : std::to_string(size)) + "x";
  return text + typeName(type);
}

Expected<int64_t> byteSizeOf(ArrayRef<int64_t> shape, DLDataType type) {
  if (!is_contained(make_second_range(typeNames), type))
    return failure("elements of type {0} are not supported", typeName(type));
  if (shape.size() > maxRank)
    return failure("a rank of {0} is above the limit of {1}", shape.size(), maxRank);
  // An empty tensor's other sizes are limited too, since its strides multiply them.
  int64_t bytes = type.bits / 8;
  for (int64_t size : shape) {
    if (size < 0)
      return failure("{0} is not a size", size);
    if (MulOverflow(bytes, std::max<int64_t>(size, 1), bytes) || bytes > int64_t{1} << 48)
      return failure("{0} is too large", describe(shape, type));
  }
  return is_contained(shape, 0) ? 0 : bytes;
}

Expected<Tensor> Tensor::create(DLDataType type, ArrayRef<int64_t> shape) {
  Expected<int64_t> bytes = byteSizeOf(shape, type);
  if (!bytes)
    return bytes.takeError();
  Tensor tensor;
  tensor.elementType = type;
  tensor.sizes = shape;
  tensor.strides = rowMajorStrides(shape);
  tensor.storage = allocateZeros(*bytes);
  if (!tensor.storage)
    return failure("there is no memory for the {0} bytes of {1}", *bytes, tensor.describe());
  return tensor;
}

Expected<Tensor> Tensor::fromBytes(DLDataType type, ArrayRef<int64_t> shape, StringRef bytes) {
  Expected<int64_t> size = byteSizeOf(shape, type);
  if (!size)
    return size.takeError();
  if (static_cast<size_t>(*size) != bytes.size())
    return failure("{0} takes {1} bytes, but there are {2}", io::describe(shape, type), *size,
                   bytes.size());
  Expected<Tensor> tensor = create(type, shape);
  if (!tensor)
    return tensor;
  // Generated code counts on a boolean being 0 or 1.
  if (type.code == kDLBool)
    transform(bytes, tensor->storage.get(), [](char byte) { return byte != 0; });
  else
    copy(bytes, tensor->storage.get());
  return tensor;
}

Expected<Tensor> Tensor::copyOf(const DLTensor &source) {
  Expected<Tensor> tensor = create(source.dtype, ArrayRef(source.shape, source.ndim));
  if (tensor && tensor->elementCount() > 0)
    gather(tensor->storage.get(), static_cast<const char *>(source.data) + source.byte_offset,
           tensor->sizes, source.strides ? source.strides : tensor->strides.data(),
           source.dtype.bits / 8);
  return tensor;
}

int64_t Tensor::elementCount() const { return sizes.empty() ? 1 : sizes[0] * strides[0]; }

double Tensor::number(int64_t index) const {
  if (elementType.code == kDLComplex)
    return elementType.bits == 64 ? elements<float>()[2 * index] : elements<double>()[2 * index];
  if (elementType.code == kDLBfloat)
    return std::bit_cast<float>(uint32_t{elements<uint16_t>()[index]} << 16);
  if (elementType.code != kDLFloat)
    return static_cast<double>(exactInteger(*this, index));
  if (elementType.bits == 16)
    return static_cast<float>(elements<_Float16>()[index]);
  return elementType.bits == 32 ? elements<float>()[index] : elements<double>()[index];
}

int64_t Tensor::integer(int64_t index) const {
  int64_t width = elementType.bits / 8;
  int64_t value = 0;
  std::memcpy(&value, storage.get() + index * width, width);
  return elementType.code == kDLInt ? SignExtend64(value, elementType.bits) : value;
}

void Tensor::setNumber(int64_t index, double value) {
  if (elementType.bits == 64) {
    elements<double>()[index] = value;
  } else if (elementType.bits == 32) {
    elements<float>()[index] = static_cast<float>(value);
  } else {
    APFloat narrow(value);
    bool inexact = false;
    narrow.convert(elementType.code == kDLBfloat ? APFloat::BFloat() : APFloat::IEEEhalf(),
                   APFloat::rmNearestTiesToEven, &inexact);
    elements<uint16_t>()[index] = narrow.bitcastToAPInt().getZExtValue();
  }
}

void Tensor::setInteger(int64_t index, int64_t value) {
  int64_t width = elementType.bits / 8;
  std::memcpy(storage.get() + index * width, &value, width);
}

DLTensor Tensor::view() const {
  return {.data = data(),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int32_t>(rank()),
          .dtype = elementType,
          .shape = const_cast<int64_t *>(sizes.data()),
          .strides = const_cast<int64_t *>(strides.data())};
}

Tensor Tensor::slice(int64_t index) const {
  Tensor part = reshaped(shape().drop_front());
  part.storage = {storage, storage.get() + index * part.byteSize()};
  return part;
}

Tensor Tensor::reshaped(ArrayRef<int64_t> shape) const {
  Tensor same = *this;
  same.sizes = shape;
  same.strides = rowMajorStrides(shape);
  return same;
}

Tensor Tensor::parts() const {
  if (elementType.code != kDLComplex)
    return *this;
  std::vector<int64_t> shape = sizes;
  shape.push_back(2);
  Tensor pairs = reshaped(shape);
  pairs.elementType = elementType.bits == 64 ? f32Type : f64Type;
  return pairs;
}

Expected<Tensor> Tensor::convertTo(DLDataType type) const {
  if (type == elementType)
    return *this;
  bool fromComplex = elementType.code == kDLComplex;
  if (fromComplex && type.code != kDLComplex)
    return failure("{0} cannot become {1}", describe(), typeName(type));
  Expected<Tensor> result = create(type, sizes);
  if (!result)
    return result;

  Tensor from = parts();
  Tensor to = result->parts();
  int64_t step = type.code == kDLComplex && !fromComplex ? 2 : 1;
  for (int64_t index = 0; index < from.elementCount(); ++index) {
    double number = from.number(index);
    if (isFloat(to.type())) {
      to.setNumber(index * step, number);
      continue;
    }
    bool whole = std::abs(number) <= 0x1p64 && number == std::trunc(number);
    __int128 value = 0;
    if (whole)
      value = isFloat(elementType) ? static_cast<__int128>(number) : exactInteger(from, index);
    if (!whole || !holds(type, value))
      return failure("{0} cannot hold {1}", typeName(type), formatElement(from, index));
    to.setInteger(index, static_cast<int64_t>(value));
  }
  return result;
}

std::string formatFloat(double value, DLDataType type) {
  if (std::isnan(value))
    return "nan";
  char text[32];
  char *end = std::end(text);
  if (type.bits == 64)
    end = std::to_chars(text, end, value).ptr;
  else if (type.bits == 32)
    end = std::to_chars(text, end, static_cast<float>(value)).ptr;
  else
    end = std::to_chars(text, end, value, std::chars_format::general, type.code == kDLFloat ? 5 : 4)
              .ptr;
  return {text, end};
}

std::string formatElement(const Tensor &tensor, int64_t index) {
  DLDataType type = tensor.type();
  if (type.code == kDLComplex)
    return formatv("({0},{1})", formatElement(tensor.parts(), 2 * index),
                   formatElement(tensor.parts(), 2 * index + 1));
  if (isFloat(type))
    return formatFloat(tensor.number(index), type);
  if (type.code == kDLUInt)
    return std::to_string(static_cast<uint64_t>(tensor.integer(index)));
  return std::to_string(tensor.integer(index));
}

} // namespace mlc::io
