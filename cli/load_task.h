// Loading the object that does a whole job.
#ifndef MLC_CLI_LOAD_TASK_H
#define MLC_CLI_LOAD_TASK_H

#include "cli/model.h"
#include "cli/progress.h"
#include "cli/task_results.h"

namespace mlc::cli {

// Calls one of the Load functions of mlc_tasks.h with the flags' path and options.
template <typename T>
llvm::Expected<Owned<T>>
loadTask(const ModelFlags &flags,
         llvm::function_ref<MlcStatus(const char *, const MlcOptions *, T **)> load) {
  llvm::Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress;
  progress.follow(options->get());
  return take<T>([&](T **out) { return load(flags.path.c_str(), options->get(), out); });
}

} // namespace mlc::cli

#endif // MLC_CLI_LOAD_TASK_H
