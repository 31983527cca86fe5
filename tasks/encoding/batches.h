// Groups texts of about the same length, so that little time goes to padding.
#ifndef MLC_TASKS_ENCODING_BATCHES_H
#define MLC_TASKS_ENCODING_BATCHES_H

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mlc::tasks {

struct BatchLimits {
  int64_t maxRows;
  // False if the model cannot tell padding from text.
  bool mayPad;
};

// Each batch lists indices into `lengths`, the longest first.
std::vector<std::vector<size_t>> planBatches(llvm::ArrayRef<int64_t> lengths, BatchLimits limits);

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_BATCHES_H
