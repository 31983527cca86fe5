// What the functions of mlc_tasks.h give, in C++ terms.
#ifndef MLC_CLI_TASK_RESULTS_H
#define MLC_CLI_TASK_RESULTS_H

#include "cli/failure.h"
#include "io/tensor.h"
#include "tasks/handles.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlc::cli {

// Success, or a Failure with the text of mlcTaskLastError.
inline llvm::Error checkTask(MlcStatus status) {
  return status == MLC_OK ? llvm::Error::success() : fail(mlcTaskLastError(), exitFor(status));
}

// What a function leaves in its last argument.
template <typename T>
llvm::Expected<Owned<T>> take(llvm::function_ref<MlcStatus(T **)> make) {
  T *made = nullptr;
  if (llvm::Error error = checkTask(make(&made)))
    return error;
  return Owned<T>(made);
}

inline llvm::Expected<io::Tensor> takeTensor(llvm::function_ref<MlcStatus(DLTensor **)> make) {
  llvm::Expected<Owned<DLTensor>> tensor = take(make);
  return tensor ? io::Tensor::copyOf(**tensor) : tensor.takeError();
}

inline llvm::StringRef viewOf(MlcText text) { return {text.data, text.size}; }

} // namespace mlc::cli

#endif // MLC_CLI_TASK_RESULTS_H
