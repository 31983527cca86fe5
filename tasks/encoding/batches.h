// Which texts run together.
//
// Each text is a call of its own, so it needs no padding, and cannot change another's result, as it
// would in a model that quantises a whole tensor by its range. Calls run as a batch of sessions,
// which reads the weights once.
#ifndef MLC_TASKS_ENCODING_BATCHES_H
#define MLC_TASKS_ENCODING_BATCHES_H

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mlc::tasks {

inline constexpr size_t maxCallsPerBatch = 32;

struct CallShape {
  // More than 1 only where the model fixes that.
  int64_t rows;
  // False if the model cannot tell padding from text.
  bool mayPad;
};

// A call lists indices into `lengths`, the longest first.
using Call = std::vector<size_t>;
using Batch = std::vector<Call>;

std::vector<Batch> planBatches(llvm::ArrayRef<int64_t> lengths, CallShape shape);

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_BATCHES_H
