// What an ONNX file declares about its inputs and outputs, in ONNX Runtime's words. A compiled
// signature does not say which results are text or maps, and some models have no signature until
// the first call's inputs are known.
#include "llvm/Support/JSON.h"

#include <climits>
#include <cstring>
#include <onnx/defs/parser.h>

using namespace llvm;

namespace {

json::Value textOf(const std::string &bytes) {
  return json::isUTF8(bytes) ? bytes : json::fixUTF8(bytes);
}

std::string describeElement(int32_t element) {
  return StringRef(onnx::TensorProto::DataType_Name(element)).lower();
}

// Such as "seq(map(string,tensor(float)))".
std::string describeType(const onnx::TypeProto &type) {
  if (type.has_sequence_type())
    return "seq(" + describeType(type.sequence_type().elem_type()) + ")";
  if (type.has_map_type())
    return "map(" + describeElement(type.map_type().key_type()) + "," +
           describeType(type.map_type().value_type()) + ")";
  return "tensor(" + describeElement(type.tensor_type().elem_type()) + ")";
}

json::Value describeShape(const onnx::TensorShapeProto &shape) {
  json::Array sizes;
  for (const auto &size : shape.dim()) {
    if (size.has_dim_value() && size.dim_value() >= 0)
      sizes.push_back(size.dim_value());
    else if (!size.dim_param().empty())
      sizes.push_back(textOf(size.dim_param()));
    else
      sizes.push_back(nullptr);
  }
  return sizes;
}

json::Value describe(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> &values) {
  json::Array described;
  for (const onnx::ValueInfoProto &value : values) {
    const onnx::TypeProto &type = value.type();
    described.push_back(json::Object{{"name", textOf(value.name())},
                                     {"type", describeType(type)},
                                     {"shape", describeShape(type.tensor_type().shape())}});
  }
  return described;
}

bool parse(const char *bytes, size_t size, bool isText, onnx::ModelProto &model) {
  if (isText)
    return onnx::OnnxParser::Parse(model, std::string(bytes, size).c_str()).IsOK();
  return size <= INT_MAX && model.ParseFromArray(bytes, static_cast<int>(size));
}

} // namespace

// JSON with "inputs" and "outputs", for mlcTaskFree. Null if the bytes are not ONNX.
extern "C" char *mlcPythonDeclarations(const char *bytes, size_t size, bool isText) {
  try {
    onnx::ModelProto model;
    if (!parse(bytes, size, isText, model) || !model.has_graph())
      return nullptr;
    json::Value graph = json::Object{{"inputs", describe(model.graph().input())},
                                     {"outputs", describe(model.graph().output())}};
    std::string text;
    raw_string_ostream(text) << graph;
    return strdup(text.c_str());
  } catch (const std::exception &) {
    return nullptr;
  }
}
