#include "cli/io/tensor_proto.h"

#include "io/error.h"

#include <onnx/onnx_pb.h>

using namespace llvm;
using onnx::TensorProto;

namespace mlc::io {
namespace {

constexpr size_t maxProtobufBytes = std::numeric_limits<int>::max();

constexpr std::pair<TensorProto::DataType, DLDataType> types[] = {
    {TensorProto::FLOAT16, {kDLFloat, 16, 1}},
    {TensorProto::BFLOAT16, {kDLBfloat, 16, 1}},
    {TensorProto::FLOAT, f32Type},
    {TensorProto::DOUBLE, f64Type},
    {TensorProto::BOOL, boolType},
    {TensorProto::INT8, {kDLInt, 8, 1}},
    {TensorProto::INT16, {kDLInt, 16, 1}},
    {TensorProto::INT32, {kDLInt, 32, 1}},
    {TensorProto::INT64, i64Type},
    {TensorProto::UINT8, ui8Type},
    {TensorProto::UINT16, {kDLUInt, 16, 1}},
    {TensorProto::UINT32, {kDLUInt, 32, 1}},
    {TensorProto::UINT64, {kDLUInt, 64, 1}},
    {TensorProto::COMPLEX64, {kDLComplex, 64, 1}},
    {TensorProto::COMPLEX128, {kDLComplex, 128, 1}},
};

// Narrow elements are kept in the low bytes of wider fields.
template <typename T>
std::string lowBytes(const google::protobuf::RepeatedField<T> &values, size_t width) {
  std::string bytes;
  for (const T &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), std::min(width, sizeof(T)));
  return bytes;
}

std::string bytesOfTypedField(const TensorProto &proto, size_t width) {
  switch (proto.data_type()) {
  case TensorProto::FLOAT:
  case TensorProto::COMPLEX64:
    return lowBytes(proto.float_data(), width);
  case TensorProto::DOUBLE:
  case TensorProto::COMPLEX128:
    return lowBytes(proto.double_data(), width);
  case TensorProto::INT64:
    return lowBytes(proto.int64_data(), width);
  case TensorProto::UINT32:
  case TensorProto::UINT64:
    return lowBytes(proto.uint64_data(), width);
  default:
    return lowBytes(proto.int32_data(), width);
  }
}

} // namespace

Expected<Tensor> parseTensorProto(StringRef bytes) {
  TensorProto proto;
  if (bytes.size() > maxProtobufBytes ||
      !proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !TensorProto::DataType_IsValid(proto.data_type()) || proto.data_type() == 0)
    return failure("not an ONNX TensorProto");
  if (proto.data_location() == TensorProto::EXTERNAL)
    return failure("a TensorProto with external data is not supported");
  const auto *row = find_if(types, [&](auto row) { return row.first == proto.data_type(); });
  if (row == std::end(types))
    return failure("ONNX's type {0} is not supported",
                   TensorProto::DataType_Name(proto.data_type()));
  std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  if (proto.has_raw_data())
    return Tensor::fromBytes(row->second, shape, proto.raw_data());
  return Tensor::fromBytes(row->second, shape, bytesOfTypedField(proto, row->second.bits / 8));
}

Error writeTensorProto(raw_ostream &out, const Tensor &tensor, StringRef name) {
  TensorProto proto;
  proto.set_name(name.str());
  proto.set_data_type(find_if(types, [&](auto row) { return row.second == tensor.type(); })->first);
  for (int64_t size : tensor.shape())
    proto.add_dims(size);
  proto.set_raw_data(tensor.bytes().str());
  if (proto.ByteSizeLong() > maxProtobufBytes)
    return failure("a .pb file holds at most 2 GB; use .npy");
  out << proto.SerializeAsString();
  return Error::success();
}

} // namespace mlc::io
