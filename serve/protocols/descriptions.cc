// The routes that only describe the server and its models.
#include "serve/protocols/routes.h"
#include "serve/protocols/tensor_data.h"

using namespace llvm;

namespace mlc::serve {
namespace {

json::Value describeForOpenAi(const ServedModel &model) {
  return json::Object{
      {"id", model.name}, {"object", "model"}, {"created", model.loadedAt}, {"owned_by", "mlc"}};
}

json::Array describeTensors(ArrayRef<const MlcTensorInfo *> tensors) {
  json::Array described;
  for (const MlcTensorInfo *info : tensors)
    described.push_back(
        json::Object{{"name", json::fixUTF8(info->name)},
                     {"datatype", nameDatatype(info->dtype)},
                     {"shape", info->rank < 0 ? json::Array{-1}
                                              : json::Array(ArrayRef(info->shape, info->rank))}});
  return described;
}

} // namespace

Expected<Reply> listModels(Context &context) {
  json::Array data;
  for (const std::unique_ptr<ServedModel> &model : context.models)
    data.push_back(describeForOpenAi(*model));
  return replyWith(json::Object{{"object", "list"}, {"data", std::move(data)}});
}

Expected<Reply> retrieveModel(Context &context) {
  Expected<ServedModel &> model = context.findModel(context.nameInPath);
  if (!model)
    return model.takeError();
  return replyWith(describeForOpenAi(*model));
}

Expected<Reply> describeServer(Context &) {
  return replyWith(json::Object{{"name", "mlc"},
                                {"version", mlcVersion()},
                                {"extensions", json::Array{"binary_tensor_data"}}});
}

// The server listens only while all of its models are loaded.
Expected<Reply> reportHealth(Context &) {
  return replyWith(json::Object{{"live", true}, {"ready", true}});
}

Expected<Reply> describeModel(Context &context) {
  Expected<ServedModel &> model = context.findModel(context.nameInPath);
  if (!model)
    return model.takeError();
  json::Object described{{"name", model->name},
                         {"platform", "mlc"},
                         {"inputs", json::Array()},
                         {"outputs", json::Array()}};
  if (const TensorLane *lane = model->tensors.get()) {
    described["inputs"] = describeTensors(lane->inputs);
    described["outputs"] = describeTensors(lane->results);
    json::Array labels;
    while (const char *label = mlcModelLabel(lane->model, std::ssize(labels)))
      labels.push_back(json::fixUTF8(label));
    if (!labels.empty())
      described["labels"] = std::move(labels);
  }
  return replyWith(std::move(described));
}

Expected<Reply> reportModelHealth(Context &context) {
  Expected<ServedModel &> model = context.findModel(context.nameInPath);
  if (!model)
    return model.takeError();
  return replyWith(json::Object{{"name", model->name}, {"ready", true}});
}

} // namespace mlc::serve
