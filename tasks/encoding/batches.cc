#include "tasks/encoding/batches.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// Larger batches are no faster, since their activations leave the cache.
constexpr int64_t maxBatchTokens = 512;
// About what one more call costs, which is mostly that of reading the weights again.
constexpr int64_t maxPaddingTokens = 8;

} // namespace

std::vector<std::vector<size_t>> planBatches(ArrayRef<int64_t> lengths, BatchLimits limits) {
  auto order = to_vector(seq(lengths.size()));
  sort(order,
       [&](size_t a, size_t b) { return std::pair(lengths[b], a) < std::pair(lengths[a], b); });
  std::vector<std::vector<size_t>> batches;
  int64_t padding = 0;
  auto fits = [&](const std::vector<size_t> &batch, int64_t length) {
    int64_t longest = lengths[batch.front()], rows = std::ssize(batch) + 1;
    padding += longest - length;
    return rows <= limits.maxRows && rows * longest <= maxBatchTokens &&
           padding <= (limits.mayPad ? maxPaddingTokens : 0);
  };
  for (size_t index : order) {
    if (batches.empty() || !fits(batches.back(), lengths[index])) {
      batches.emplace_back();
      padding = 0;
    }
    batches.back().push_back(index);
  }
  return batches;
}

} // namespace mlc::tasks
