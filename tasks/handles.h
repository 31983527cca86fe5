// Owning pointers to the objects of mlc_tasks.h, for the C++ in this tree.
#ifndef MLC_TASKS_HANDLES_H
#define MLC_TASKS_HANDLES_H

#include "tasks/mlc_tasks.h"

#include <memory>
#include <string_view>

namespace mlc {

struct TaskDeleter {
  void operator()(char *path) const { mlcTaskFree(path); }
  void operator()(DLTensor *tensor) const { mlcTaskFree(tensor); }
  void operator()(MlcTokenizer *object) const { mlcTokenizerFree(object); }
  void operator()(MlcEncoder *object) const { mlcEncoderFree(object); }
  void operator()(MlcPictureClassifier *object) const { mlcPictureClassifierFree(object); }
  void operator()(MlcGenerator *object) const { mlcGeneratorFree(object); }
  void operator()(MlcSampling *object) const { mlcSamplingFree(object); }
  void operator()(MlcSequence *object) const { mlcSequenceFree(object); }
  void operator()(MlcTranscriber *object) const { mlcTranscriberFree(object); }
};

template <typename T>
using Owned = std::unique_ptr<T, TaskDeleter>;

inline MlcText textOf(std::string_view text) { return {text.data(), text.size()}; }

} // namespace mlc

#endif // MLC_TASKS_HANDLES_H
