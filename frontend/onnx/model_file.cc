#include "frontend/onnx/model_file.h"

#include "frontend/builder/errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>

namespace mlc::importer {
namespace {

namespace path = llvm::sys::path;
using google::protobuf::internal::WireFormatLite;
using llvm::StringRef;

// A shorter message is left to protobuf as it is.
constexpr size_t kWorthMapping = 1024;

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

// The fields through which a model reaches its tensors.
std::optional<Message> messageIn(Message parent, int field) {
  using namespace onnx;
  static const std::map<std::pair<Message, int>, Message> fields{
      {{Message::Model, ModelProto::kGraphFieldNumber}, Message::Graph},
      {{Message::Model, ModelProto::kFunctionsFieldNumber}, Message::Function},
      {{Message::Function, FunctionProto::kNodeFieldNumber}, Message::Node},
      {{Message::Graph, GraphProto::kNodeFieldNumber}, Message::Node},
      {{Message::Graph, GraphProto::kInitializerFieldNumber}, Message::Tensor},
      {{Message::Node, NodeProto::kAttributeFieldNumber}, Message::Attribute},
      {{Message::Attribute, AttributeProto::kTFieldNumber}, Message::Tensor},
      {{Message::Attribute, AttributeProto::kGFieldNumber}, Message::Graph}};
  auto found = fields.find({parent, field});
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

[[noreturn]] void refuseMalformed() {
  refuse("it is not a whole ONNX model: the file is truncated, damaged or of another kind");
}

[[noreturn]] void refuseNesting() {
  refuse("its subgraphs nest deeper than the limit of " + llvm::Twine(kMaxNesting));
}

// A tensor of these other `fields`, whose `data` lies in the model's own file, which has no
// location.
std::string referenceTo(StringRef data, StringRef file, const std::string &fields) {
  onnx::TensorProto tensor;
  if (!tensor.ParseFromString(fields))
    refuseMalformed();
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    return fields;
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  // A tensor that was once external may still say where it lay.
  tensor.clear_external_data();
  auto add = [&](const char *key, size_t value) {
    onnx::StringStringEntryProto *entry = tensor.add_external_data();
    entry->set_key(key);
    entry->set_value(std::to_string(value));
  };
  add("offset", data.data() - file.data());
  add("length", data.size());
  return tensor.SerializeAsString();
}

// Protobuf copies what it parses, so large inline weights are first turned into references.
std::string withoutWeights(StringRef bytes, Message kind, StringRef file, int depth) {
  if (depth > 3 * (kMaxNesting + 2))
    refuseNesting();
  std::string result;
  std::optional<StringRef> rawData;
  google::protobuf::io::CodedInputStream input(bytes.bytes_begin(), static_cast<int>(bytes.size()));
  for (size_t start = 0; start < bytes.size(); start = input.CurrentPosition()) {
    uint32_t tag = input.ReadTag();
    size_t tagEnd = input.CurrentPosition();
    uint32_t length = 0;
    bool hasLength =
        WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    if (hasLength ? !input.ReadVarint32(&length) || !input.Skip(static_cast<int>(length))
                  : !WireFormatLite::SkipField(&input, tag))
      refuseMalformed();
    StringRef payload = bytes.substr(input.CurrentPosition() - length, length);
    int field = WireFormatLite::GetTagFieldNumber(tag);
    std::optional<Message> inner = messageIn(kind, field);
    if (length >= kWorthMapping && inner) {
      std::string shortened = withoutWeights(payload, *inner, file, depth + 1);
      std::array<uint8_t, 5> prefix{};
      result += bytes.slice(start, tagEnd);
      result.append(prefix.data(), google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(
                                       shortened.size(), prefix.data()));
      result += shortened;
    } else if (hasLength && kind == Message::Tensor &&
               field == onnx::TensorProto::kRawDataFieldNumber) {
      rawData = payload;
    } else {
      result += bytes.slice(start, input.CurrentPosition());
    }
  }
  return rawData ? referenceTo(*rawData, file, result) : result;
}

void parseText(StringRef text, onnx::ModelProto &model) {
  text.consume_front("\xEF\xBB\xBF");
  // The parser would take a NUL for the end.
  if (text.contains('\0'))
    refuse("it is not UTF-8 text; save it as UTF-8");
  // The parser recurses once for each open bracket.
  int depth = 0;
  for (char c : text) {
    depth = std::max(depth + StringRef("({").contains(c) - StringRef(")}").contains(c), 0);
    if (depth > 4 * kMaxNesting)
      refuseNesting();
  }
  if (auto status = onnx::OnnxParser::Parse(model, text.str().c_str()); !status.IsOK())
    refuse(printable(status.ErrorMessage()));
}

std::string realPath(const llvm::Twine &name) {
  llvm::SmallString<256> result;
  if (std::error_code error = llvm::sys::fs::real_path(name, result))
    refuse("cannot read the external weights " + quote(name.str()) + ": " + error.message());
  return result.str().str();
}

bool isInside(StringRef file, StringRef folder) {
  return file.consume_front(folder) && (folder.ends_with("/") || file.starts_with("/"));
}

} // namespace

ModelFile::ModelFile(MappedFile mapped, bool isText)
    : file(std::move(mapped)), proto(std::make_unique<onnx::ModelProto>()) {
  StringRef bytes = file->getBuffer();
  if (bytes.size() > std::numeric_limits<int>::max())
    refuse("it is past protobuf's limit of 2 GB; save it with external weights");
  if (isText)
    parseText(bytes, *proto);
  else if (!proto->ParseFromString(withoutWeights(bytes, Message::Model, bytes, 0)))
    refuseMalformed();
  if (!proto->has_graph())
    refuseMalformed();
}

ModelFile::~ModelFile() = default;

const MappedFile &ModelFile::open(const std::string &location) {
  if (location.empty())
    return file;
  if (auto opened = externalFiles.find(location); opened != externalFiles.end())
    return opened->second;
  auto refuseOutside = [&] {
    refuse("the external weights " + quote(location) + " are not a file in the model's folder");
  };
  if (path::is_absolute(location) || StringRef(location).contains('\0') ||
      std::find(path::begin(location), path::end(location), "..") != path::end(location))
    refuseOutside();
  StringRef modelPath = file->getBufferIdentifier();
  std::string folder = path::has_parent_path(modelPath) ? path::parent_path(modelPath).str() : ".";
  std::string name = folder + "/" + location;
  // Hugging Face's cache links a model and its weights into one folder of blobs.
  std::string target = realPath(name);
  if (!llvm::sys::fs::is_regular_file(target) ||
      (!isInside(target, realPath(folder)) &&
       path::parent_path(target) != path::parent_path(realPath(modelPath))))
    refuseOutside();
  llvm::Expected<MappedFile> mapped = mapFile(name);
  if (!mapped)
    refuse(printable(llvm::toString(mapped.takeError())));
  return externalFiles[location] = *mapped;
}

ModelFile::Bytes ModelFile::bytesOf(const onnx::TensorProto &tensor) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
    return {tensor.raw_data(), nullptr};
  std::string location;
  std::map<StringRef, uint64_t> numbers;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") &&
             StringRef(entry.value()).getAsInteger(10, numbers[entry.key()]))
      refuse("its external " + entry.key() + " " + quote(entry.value()) + " is not a number");
  }
  const MappedFile &source = open(location);
  StringRef data = source->getBuffer().substr(numbers["offset"]);
  uint64_t length = numbers.try_emplace("length", data.size()).first->second;
  if (length > data.size())
    refuse("the file " + quote(source->getBufferIdentifier()) + " is truncated: it ends before " +
           llvm::Twine(length) + " bytes at offset " + llvm::Twine(numbers["offset"]));
  return {data.take_front(length), source};
}

std::vector<std::string> ModelFile::pathsRead() const {
  std::vector<std::string> paths{file->getBufferIdentifier().str()};
  for (const auto &[location, external] : externalFiles)
    paths.push_back(external->getBufferIdentifier().str());
  return paths;
}

} // namespace mlc::importer
