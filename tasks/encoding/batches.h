// Which texts run together: as rows of one call, or as calls of one batch of sessions.
#ifndef MLC_TASKS_ENCODING_BATCHES_H
#define MLC_TASKS_ENCODING_BATCHES_H

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mlc::tasks {

inline constexpr size_t maxCallsPerBatch = 32;

struct CallLimits {
  int64_t maxRows;
  // False if the model cannot tell padding from text.
  bool mayPad;
};

// A call lists indices into `lengths`, the longest first. Its texts have about the same length, so
// that little time goes to padding.
using Call = std::vector<size_t>;
using Batch = std::vector<Call>;

std::vector<Batch> planBatches(llvm::ArrayRef<int64_t> lengths, CallLimits limits);

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_BATCHES_H
