// Loading a model, and calling it with inputs that are made by name.
#ifndef MLC_TASKS_MODELS_CALLS_H
#define MLC_TASKS_MODELS_CALLS_H

#include "io/tensor.h"
#include "runtime/handles.h"
#include "tasks/support/failure.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlc::tasks {

// `adjust` adds to a copy of the options, unless the model is compiled already.
llvm::Expected<Model> loadModel(const std::string &path, const MlcOptions *options,
                                llvm::function_ref<MlcStatus(MlcOptions *)> adjust = nullptr);

// These give null, or -1, if the model has none of that name.
const MlcTensorInfo *findInput(const MlcModel *model, llvm::StringRef name);
int32_t findResult(const MlcModel *model, llvm::StringRef name);

// Fails on the first input that is not `known`. `needs` says what the job wants of a model.
llvm::Error checkInputs(const MlcModel *model, llvm::function_ref<bool(llvm::StringRef)> known,
                        llvm::StringRef needs);

llvm::Expected<io::Tensor> createIntegers(llvm::ArrayRef<int64_t> shape,
                                          llvm::ArrayRef<int64_t> values);

// A session. Its model must outlive it.
class Caller {
public:
  static llvm::Expected<Caller> create(const MlcModel *model);

  using InputMaker = llvm::function_ref<llvm::Expected<io::Tensor>(const MlcTensorInfo &)>;

  // What `make` gives is converted to each input's type.
  llvm::Error call(InputMaker make);

  // The same in two halves. Callers of one model run as a batch, and each has its own outcome.
  llvm::Error prepare(InputMaker make);
  static void callPrepared(llvm::ArrayRef<Caller *> callers);
  llvm::Error outcome() const;

  void setCancelled(bool cancelled) const { mlcSessionSetCancelled(session.get(), cancelled); }

  // These are valid until the next call.
  const DLTensor &result(int32_t index) const { return *mlcSessionResult(session.get(), index); }
  llvm::Expected<llvm::ArrayRef<float>> floats(int32_t index);

  const MlcModel *model = nullptr;
  Session session;

private:
  std::vector<io::Tensor> inputs;
  MlcStatus status = MLC_OK;
  std::string whyFailed;
  io::Tensor widened;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_MODELS_CALLS_H
