#include "serve/engine/tensors.h"

#include "io/error.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace mlc::serve {

static Expected<int32_t> chooseFunction(const MlcModel *model) {
  int32_t count = mlcModelFunctionCount(model);
  for (int32_t index = 0; index < count; ++index)
    if (count == 1 || StringRef(mlcModelFunctionName(model, index)) == "main")
      return index;
  return io::failure("it has {0} functions, and none is named main", count);
}

Expected<std::unique_ptr<TensorLane>> TensorLane::create(const MlcModel *model) {
  auto lane = std::make_unique<TensorLane>();
  lane->model = model;
  if (Error error = chooseFunction(model).moveInto(lane->function))
    return error;
  for (int32_t index = 0; index < mlcModelInputCount(model, lane->function); ++index)
    lane->inputs.push_back(mlcModelInput(model, lane->function, index));
  for (int32_t index = 0; index < mlcModelResultCount(model, lane->function); ++index)
    lane->results.push_back(mlcModelResult(model, lane->function, index));
  for (const MlcTensorInfo *info : concat<const MlcTensorInfo *>(lane->inputs, lane->results))
    if (info->sparse || info->dtype.code == kDLComplex)
      return io::failure("'{0}' is {1}, which the Open Inference Protocol cannot carry", info->name,
                         info->sparse ? "sparse" : "complex");
  MlcSession *session = nullptr;
  if (Error error = check(mlcSessionCreate(model, &session)))
    return error;
  lane->session.reset(session);
  return lane;
}

Error TensorLane::call(TensorJob &job) {
  // No request may see what another left.
  if (Error error = check(mlcSessionResetState(session.get())))
    return error;
  std::vector<DLTensor> views;
  for (const io::Tensor &input : job.inputs)
    views.push_back(input.view());
  if (Error error = check(mlcSessionCall(session.get(), function, views.data(),
                                         static_cast<int32_t>(views.size()), nullptr, 0)))
    return error;
  for (int32_t index : job.wanted)
    if (Error error = io::Tensor::copyOf(*mlcSessionResult(session.get(), index))
                          .moveInto(job.results.emplace_back()))
      return error;
  return Error::success();
}

void TensorLane::takeTurn(const Jobs &jobs) {
  auto &job = static_cast<TensorJob &>(*jobs.front());
  job.end(
      job.runCancellable([&](bool cancelled) { mlcSessionSetCancelled(session.get(), cancelled); },
                         [&] { return call(job); }));
}

} // namespace mlc::serve
