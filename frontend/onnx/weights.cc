#include "frontend/onnx/weights.h"

#include "frontend/builder/constants.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/packed.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <onnx/onnx_pb.h>

namespace mlc::importer {
namespace {

using llvm::StringRef;

// A few bytes of a file can claim any size for a sparse tensor.
constexpr int64_t kMaxSparseBytes = int64_t{1} << 32;

struct Data {
  StringRef bytes;
  std::shared_ptr<const void> owner;
};

Data owning(std::string bytes) {
  auto owner = std::make_shared<std::string>(std::move(bytes));
  return {*owner, owner};
}

// A typed field may be wider than its elements, which are then its low bytes.
template <typename T>
Data narrowed(const google::protobuf::RepeatedField<T> &field, size_t width) {
  std::string bytes;
  bytes.reserve(field.size() * width);
  for (const T &value : field)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return owning(std::move(bytes));
}

// `length` is optional. Other tensors may follow in the file, so the shape then says where this
// ends.
StringRef withoutWhatFollows(StringRef bytes, const onnx::TensorProto &tensor, Element type) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL ||
      llvm::any_of(tensor.external_data(), [](auto &entry) { return entry.key() == "length"; }))
    return bytes;
  uint64_t count = 1;
  for (int64_t size : tensor.dims())
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
  return bytes.take_front(bitsOf(type) == 4
                              ? llvm::divideCeil(count, 2)
                              : llvm::SaturatingMultiply<uint64_t>(count, bytesOf(type)));
}

Data storedData(ModelFile &file, const onnx::TensorProto &tensor, Element type) {
  if (ModelFile::Bytes raw = file.bytesOf(tensor); !raw.data.empty())
    return {withoutWhatFollows(raw.data, tensor, type), raw.file};
  switch (type) {
  case Element::F32:
    return narrowed(tensor.float_data(), 4);
  case Element::F64:
    return narrowed(tensor.double_data(), 8);
  case Element::I64:
    return narrowed(tensor.int64_data(), 8);
  case Element::U32:
  case Element::U64:
    return narrowed(tensor.uint64_data(), bytesOf(type));
  default:
    return narrowed(tensor.int32_data(), bytesOf(type));
  }
}

Shape shapeOf(const google::protobuf::RepeatedField<int64_t> &dims) {
  if (dims.size() > kMaxRank)
    refuse("its rank is past the limit of " + llvm::Twine(kMaxRank));
  return Shape(dims.begin(), dims.end());
}

// With a byte for each 4-bit integer. The file has two in a byte, the first in the low half.
Data dataOf(ModelFile &file, const onnx::TensorProto &tensor) {
  Element type = elementFromOnnx(tensor.data_type());
  Data data = storedData(file, tensor, type);
  if (bitsOf(type) != 4)
    return data;
  std::string bytes;
  for (uint8_t pair : data.bytes.bytes())
    for (int half : {pair & 15, pair >> 4})
      bytes.push_back(static_cast<char>(type == Element::I4 ? llvm::SignExtend32<4>(half) : half));
  if (!bytes.empty() && product(shapeOf(tensor.dims())) == bytes.size() - 1)
    bytes.pop_back();
  return owning(std::move(bytes));
}

// The constant is the file's own bytes, so that the compiler can keep the weight at its size.
Tensor unpackedNibbles(Builder &b, Element type, const Shape &shape, const Data &data) {
  int64_t count = b.typeOf(type, shape).getNumElements();
  int64_t needed = (count + 1) / 2;
  if (std::cmp_not_equal(data.bytes.size(), needed))
    refuse("it has " + llvm::Twine(data.bytes.size()) + " bytes of data, but " + nameOf(type) +
           describe(shape) + " needs " + llvm::Twine(needed));
  auto unpacked = [&](const Shape &stored) {
    return unpack(b, constantFromBytes(b, Element::U8, stored, data.bytes, data.owner), 4, type);
  };
  if (int64_t row = shape.back().constant(); row % 2 == 0)
    return unpacked(shape.with(shape.size() - 1, row / 2));
  // Every other row starts in the middle of a byte.
  return reshape(b, sliceAxis(b, unpacked({needed}), 0, 0, count), shape);
}

} // namespace

Tensor importWeight(Builder &b, ModelFile &file, const onnx::TensorProto &tensor) {
  Element type = elementFromOnnx(tensor.data_type());
  Shape shape = shapeOf(tensor.dims());
  if (bitsOf(type) == 4 && !isSmall(shape))
    return unpackedNibbles(b, type, shape, storedData(file, tensor, type));
  Data data = dataOf(file, tensor);
  return constantFromBytes(b, type, shape, data.bytes, data.owner);
}

Tensor importWeight(Builder &b, ModelFile &file, const onnx::SparseTensorProto &tensor) {
  Element type = elementFromOnnx(tensor.values().data_type());
  Shape shape = shapeOf(tensor.dims());
  int64_t count = b.typeOf(type, shape).getNumElements();
  size_t width = bytesOf(type);
  if (count * bytesOf(type) > kMaxSparseBytes)
    refuse("as a dense tensor it is past the limit of 4 GB");
  Data values = dataOf(file, tensor.values());
  Data indices = dataOf(file, tensor.indices());
  // Each entry has an offset, or else an index for every axis.
  Shape extents = tensor.indices().dims_size() == 2 ? shape : Shape{count};
  size_t entries = values.bytes.size() / width;
  if (tensor.indices().data_type() != onnx::TensorProto::INT64 ||
      indices.bytes.size() != entries * extents.size() * sizeof(int64_t))
    refuse("its indices are not one int64 position for each value");

  std::string dense(count * width, '\0');
  const char *next = indices.bytes.data();
  for (size_t entry = 0; entry < entries; ++entry) {
    uint64_t offset = 0;
    for (Dim extent : extents) {
      auto index = llvm::support::endian::readNext<uint64_t, llvm::endianness::little>(next);
      if (std::cmp_greater_equal(index, extent.constant()))
        refuse("the index of its entry " + llvm::Twine(entry) + " is out of range");
      offset = offset * extent.constant() + index;
    }
    std::memcpy(&dense[offset * width], values.bytes.data() + entry * width, width);
  }
  Data data = owning(std::move(dense));
  return constantFromBytes(b, type, shape, data.bytes, data.owner);
}

} // namespace mlc::importer
