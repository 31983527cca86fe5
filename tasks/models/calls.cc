#include "tasks/models/calls.h"

#include "io/error.h"
#include "io/files.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace llvm;

namespace mlc::tasks {

Expected<Model> loadModel(const std::string &path, const MlcOptions *options,
                          function_ref<MlcStatus(MlcOptions *)> adjust) {
  MlcOptions *copy = nullptr;
  if (Error error = check(options ? mlcOptionsClone(options, &copy) : mlcOptionsCreate(&copy)))
    return error;
  Options owner(copy);
  if (adjust && io::extensionOf(path) != ".so")
    if (Error error = check(adjust(copy)))
      return error;
  MlcModel *model = nullptr;
  if (Error error = check(mlcModelLoad(path.c_str(), copy, &model)))
    return error;
  return Model(model);
}

const MlcTensorInfo *findInput(const MlcModel *model, StringRef name) {
  for (int32_t index = 0; const MlcTensorInfo *info = mlcModelInput(model, 0, index); ++index)
    if (name == info->name)
      return info;
  return nullptr;
}

int32_t findResult(const MlcModel *model, StringRef name) {
  for (int32_t index = 0; const MlcTensorInfo *info = mlcModelResult(model, 0, index); ++index)
    if (name == info->name)
      return index;
  return -1;
}

Error checkInputs(const MlcModel *model, function_ref<bool(StringRef)> known, StringRef needs) {
  for (int32_t index = 0; const MlcTensorInfo *info = mlcModelInput(model, 0, index); ++index)
    if (!known(info->name))
      return io::failure("nothing fills the input '{0}': {1}", info->name, needs);
  return Error::success();
}

Expected<io::Tensor> createIntegers(ArrayRef<int64_t> shape, ArrayRef<int64_t> values) {
  return io::Tensor::fromBytes(
      io::i64Type, shape,
      {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(int64_t)});
}

Expected<Caller> Caller::create(const MlcModel *model) {
  MlcSession *session = nullptr;
  if (Error error = check(mlcSessionCreate(model, &session)))
    return error;
  Caller caller;
  caller.model = model;
  caller.session.reset(session);
  return caller;
}

Error Caller::call(InputMaker make) {
  if (Error error = prepare(make))
    return error;
  callPrepared({this});
  return outcome();
}

Error Caller::prepare(InputMaker make) {
  inputs.resize(mlcModelInputCount(model, 0));
  for (auto [index, input] : enumerate(inputs)) {
    const MlcTensorInfo &info = *mlcModelInput(model, 0, static_cast<int32_t>(index));
    if (Error error = make(info).moveInto(input))
      return error;
    if (Error error = io::about(info.name, input.convertTo(info.dtype)).moveInto(input))
      return error;
  }
  return Error::success();
}

void Caller::callPrepared(ArrayRef<Caller *> callers) {
  SmallMapVector<const MlcModel *, SmallVector<Caller *>, 2> batches;
  for (Caller *caller : callers)
    batches[caller->model].push_back(caller);
  for (auto &[model, batch] : batches) {
    SmallVector<MlcSession *> sessions;
    std::vector<DLTensor> views;
    for (Caller *caller : batch) {
      sessions.push_back(caller->session.get());
      for (const io::Tensor &input : caller->inputs)
        views.push_back(input.view());
    }
    SmallVector<MlcStatus> statuses(batch.size());
    mlcSessionCallBatch(sessions.data(), static_cast<int32_t>(batch.size()), 0, views.data(),
                        mlcModelInputCount(model, 0), nullptr, 0, statuses.data());
    for (auto [caller, status] : zip_equal(batch, statuses)) {
      const char *own = mlcSessionError(caller->session.get());
      caller->status = status;
      caller->whyFailed = status == MLC_OK ? "" : own ? own : mlcLastError();
      caller->inputs.clear();
    }
  }
}

Error Caller::outcome() const {
  return status == MLC_OK ? Error::success() : fail(status, whyFailed);
}

Expected<ArrayRef<float>> Caller::floats(int32_t index) {
  const DLTensor &tensor = result(index);
  if (tensor.dtype == io::f32Type)
    return ArrayRef(
        static_cast<const float *>(tensor.data),
        std::reduce(tensor.shape, tensor.shape + tensor.ndim, int64_t{1}, std::multiplies()));
  if (Error error = io::Tensor::copyOf(tensor).moveInto(widened))
    return error;
  if (Error error = widened.convertTo(io::f32Type).moveInto(widened))
    return error;
  return widened.elements<float>();
}

} // namespace mlc::tasks
