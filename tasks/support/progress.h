// Telling the caller how far a long job has come.
#ifndef MLC_TASKS_SUPPORT_PROGRESS_H
#define MLC_TASKS_SUPPORT_PROGRESS_H

#include "tasks/mlc_tasks.h"
#include "tasks/support/failure.h"

namespace mlc::tasks {

struct Progress {
  // Fails if the caller wants the job to stop.
  llvm::Error report(const std::string &what, int64_t done, int64_t total) const {
    if (callback && !callback(user, what.c_str(), done, total))
      return fail(MLC_CANCELLED, "the job was cancelled");
    return llvm::Error::success();
  }

  MlcProgress callback = nullptr;
  void *user = nullptr;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_SUPPORT_PROGRESS_H
