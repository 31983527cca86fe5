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

std::vector<Call> planCalls(ArrayRef<int64_t> lengths, CallLimits limits) {
  auto order = to_vector(seq(lengths.size()));
  sort(order,
       [&](size_t a, size_t b) { return std::pair(lengths[b], a) < std::pair(lengths[a], b); });
  std::vector<Call> calls;
  int64_t padding = 0;
  auto fits = [&](const Call &call, int64_t length) {
    int64_t longest = lengths[call.front()], rows = std::ssize(call) + 1;
    padding += longest - length;
    return rows <= limits.maxRows && rows * longest <= maxBatchTokens &&
           padding <= (limits.mayPad ? maxPaddingTokens : 0);
  };
  for (size_t index : order) {
    if (calls.empty() || !fits(calls.back(), lengths[index])) {
      calls.emplace_back();
      padding = 0;
    }
    calls.back().push_back(index);
  }
  return calls;
}

} // namespace

std::vector<Batch> planBatches(ArrayRef<int64_t> lengths, CallLimits limits) {
  std::vector<Batch> batches;
  int64_t tokens = 0;
  for (Call &call : planCalls(lengths, limits)) {
    int64_t more = std::ssize(call) * lengths[call.front()];
    if (batches.empty() || batches.back().size() == maxCallsPerBatch ||
        tokens + more > maxBatchTokens) {
      batches.emplace_back();
      tokens = 0;
    }
    tokens += more;
    batches.back().push_back(std::move(call));
  }
  return batches;
}

} // namespace mlc::tasks
