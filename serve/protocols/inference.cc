// The Open Inference Protocol's call of a model, with Triton's extension for binary tensors.
#include "io/error.h"
#include "serve/protocols/fields.h"
#include "serve/protocols/routes.h"
#include "serve/protocols/tensor_data.h"

using namespace llvm;

namespace mlc::serve {
namespace {

// How many of a body's bytes are JSON. The binary tensors follow, in the order of their mentions.
constexpr StringLiteral lengthHeader = "Inference-Header-Content-Length";

// Of the tensor that the item names, or else -1.
int32_t findTensor(ArrayRef<const MlcTensorInfo *> tensors, const Field &item) {
  Field field = item["name"].required();
  StringRef name = field.text().value_or("");
  auto found = find_if(tensors, [&](const MlcTensorInfo *info) { return name == info->name; });
  if (found != tensors.end())
    return static_cast<int32_t>(found - tensors.begin());
  field.refuse(formatv("is '{0}', but the model has only {1}", excerpt(name),
                       map_range(tensors, [](const MlcTensorInfo *info) { return info->name; })));
  return -1;
}

// Takes its bytes from the front of `binary`.
std::optional<io::Tensor> readInput(const Field &input, DLDataType type, StringRef &binary) {
  constexpr int64_t maxRank = 16;
  input["datatype"].required().oneOf({nameDatatype(type)});
  std::vector<int64_t> shape;
  for (const Field &size : input["shape"].required().list(0, maxRank))
    shape.push_back(size.integer(0).value_or(0));
  Field data = input["data"], sizeField = input["parameters"]["binary_data_size"];
  std::optional<int64_t> size = sizeField.integer(0, std::ssize(binary));
  if (size.has_value() == static_cast<bool>(data)) {
    input.refuse("needs either data or a binary_data_size");
    return std::nullopt;
  }
  Expected<io::Tensor> tensor = size ? io::Tensor::fromBytes(type, shape, binary.take_front(*size))
                                     : readTensorData(*data.get(), type, shape);
  binary = binary.drop_front(size.value_or(0));
  if (tensor)
    return *tensor;
  (size ? sizeField : data).refuse("does not fit: " + toString(tensor.takeError()));
  return std::nullopt;
}

std::vector<io::Tensor> readInputs(const Field &field, const TensorLane &lane, StringRef binary) {
  std::vector<io::Tensor> inputs(lane.inputs.size());
  std::vector<bool> isGiven(inputs.size());
  for (const Field &input : field.required().list(0, std::ssize(inputs))) {
    int32_t index = findTensor(lane.inputs, input);
    if (index < 0)
      continue;
    if (isGiven[index])
      input["name"].refuse("is given twice");
    isGiven[index] = true;
    inputs[index] = readInput(input, lane.inputs[index]->dtype, binary).value_or(io::Tensor());
  }
  if (auto missing = find(isGiven, false); missing != isGiven.end())
    field.refuse(formatv("lacks '{0}'", lane.inputs[missing - isGiven.begin()]->name));
  if (!binary.empty())
    field.refuse(formatv("leaves {0} bytes of the body unused", binary.size()));
  return inputs;
}

struct Output {
  int32_t index;
  bool isBinary;
};

std::vector<Output> readOutputs(const Field &root, const TensorLane &lane) {
  bool isBinary = root["parameters"]["binary_data_output"].flag().value_or(false);
  std::vector<Output> outputs;
  for (const Field &output : root["outputs"].list(0, std::ssize(lane.results)))
    outputs.push_back({findTensor(lane.results, output),
                       output["parameters"]["binary_data"].flag().value_or(isBinary)});
  if (outputs.empty())
    for (int32_t index = 0; index < std::ssize(lane.results); ++index)
      outputs.push_back({index, isBinary});
  return outputs;
}

void writeOutput(json::OStream &out, StringRef name, const io::Tensor &tensor, bool isBinary) {
  out.object([&] {
    out.attribute("name", json::fixUTF8(name));
    out.attribute("datatype", nameDatatype(tensor.type()));
    out.attribute("shape", json::Array(tensor.shape()));
    if (isBinary) {
      out.attribute("parameters", json::Object{{"binary_data_size", tensor.byteSize()}});
      return;
    }
    out.attributeBegin("data");
    out.rawValue([&](raw_ostream &raw) { writeTensorData(tensor, raw); });
    out.attributeEnd();
  });
}

Reply writeReply(const ServedModel &model, StringRef id, ArrayRef<Output> outputs,
                 ArrayRef<io::Tensor> results) {
  Reply reply;
  raw_string_ostream text(reply.body);
  json::OStream out(text);
  out.object([&] {
    out.attribute("model_name", model.name);
    out.attribute("id", id);
    out.attributeArray("outputs", [&] {
      for (auto [output, result] : zip_equal(outputs, results))
        writeOutput(out, model.tensors->results[output.index]->name, result, output.isBinary);
    });
  });
  if (none_of(outputs, std::mem_fn(&Output::isBinary)))
    return reply;
  reply.contentType = "application/octet-stream";
  reply.headers.emplace_back(lengthHeader, std::to_string(reply.body.size()));
  for (auto [output, result] : zip_equal(outputs, results))
    if (output.isBinary)
      reply.body += result.bytes();
  return reply;
}

} // namespace

Expected<Reply> infer(Context &context) {
  Expected<ServedModel &> model =
      context.queueFor(context.nameInPath, "be called with tensors",
                       [](const ServedModel &served) { return served.tensors != nullptr; });
  if (!model)
    return model.takeError();
  StringRef body = context.request.body, length = context.request.header(lengthHeader.lower());
  size_t jsonBytes = body.size();
  if (!length.empty() &&
      (length.getAsInteger(10, jsonBytes) || jsonBytes == 0 || jsonBytes > body.size()))
    return io::failure("{0} must be the size of the JSON that the body starts with", lengthHeader);

  Document document(body.take_front(jsonBytes), R"("NaN")");
  Field root = document.root();
  std::string id = root["id"].text().value_or(createId("")).str();
  root["parameters"].ignore({"priority", "timeout"});
  auto job = std::make_shared<TensorJob>();
  job->inputs = readInputs(root["inputs"], *model->tensors, body.drop_front(jsonBytes));
  std::vector<Output> outputs = readOutputs(root, *model->tensors);
  if (Error error = document.finish())
    return error;
  // An encoder's elements are tokens.
  for (const io::Tensor &input : job->inputs)
    if (model->encoding && input.elementCount() > context.settings.maxContext)
      return refuse(Status::TooLarge, formatv("an input has more than {0} tokens in all",
                                              context.settings.maxContext));
  for (const Output &output : outputs)
    job->wanted.push_back(output.index);
  if (Error error = context.engine.submit(*model->tensors, job)->wait(context.request.hasLeft))
    return error;
  return writeReply(*model, id, outputs, job->results);
}

} // namespace mlc::serve
