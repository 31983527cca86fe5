// A classifier's classes, as its config.json has them.
#ifndef MLC_TASKS_ENCODING_CLASSES_H
#define MLC_TASKS_ENCODING_CLASSES_H

#include "tasks/models/folder.h"

namespace mlc::tasks {

struct Classes {
  static llvm::Expected<Classes> read(const Folder &folder);

  // As transformers' pipelines score: by a softmax or, where classes do not exclude each other, by
  // a sigmoid.
  llvm::Expected<std::vector<float>> score(llvm::ArrayRef<float> logits) const;

  // Null for a class that has no name.
  const char *labelOf(int64_t index) const {
    return index >= 0 && index < std::ssize(labels) ? labels[index].c_str() : nullptr;
  }

  // Empty if the file names none.
  std::vector<std::string> labels;
  std::string problemType;
};

llvm::Error checkFinite(llvm::ArrayRef<float> values);

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_CLASSES_H
