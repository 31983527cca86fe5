// From a model's name to its files.
#ifndef MLC_TASKS_HUB_FETCH_H
#define MLC_TASKS_HUB_FETCH_H

#include "tasks/support/progress.h"

namespace mlc::tasks {

// A local file or folder for `name`. Only "hf:OWNER/NAME[:FILE]" is not its own answer.
llvm::Expected<std::string> fetchModel(llvm::StringRef name, const Progress &progress = {});

} // namespace mlc::tasks

#endif // MLC_TASKS_HUB_FETCH_H
