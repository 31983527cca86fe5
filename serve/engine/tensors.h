// Calls a model on the tensors of one request in each turn.
#ifndef MLC_SERVE_ENGINE_TENSORS_H
#define MLC_SERVE_ENGINE_TENSORS_H

#include "io/tensor.h"
#include "runtime/handles.h"
#include "serve/engine/engine.h"

namespace mlc::serve {

struct TensorJob : Job {
  // In the model's order.
  std::vector<io::Tensor> inputs;
  // The numbers of the results that are wanted, and then those results.
  std::vector<int32_t> wanted;
  std::vector<io::Tensor> results;
};

class TensorLane : public Lane {
public:
  using Work = TensorJob;

  // Serves the model's only function, or its "main". The model lives as long as the lane.
  static llvm::Expected<std::unique_ptr<TensorLane>> create(const MlcModel *model);

  const MlcModel *model = nullptr;
  std::vector<const MlcTensorInfo *> inputs, results;

private:
  void takeTurn(const Jobs &jobs) override;
  llvm::Error call(TensorJob &job);

  int32_t function = 0;
  Session session;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_TENSORS_H
