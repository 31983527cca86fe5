#include "tasks/encoding/batches.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// Larger batches are no faster, since their activations leave the cache.
constexpr int64_t maxBatchTokens = 512;

std::vector<Call> planCalls(ArrayRef<int64_t> lengths, CallShape shape) {
  auto order = to_vector(seq(lengths.size()));
  sort(order,
       [&](size_t a, size_t b) { return std::pair(lengths[b], a) < std::pair(lengths[a], b); });
  std::vector<Call> calls;
  for (size_t index : order) {
    if (calls.empty() || std::ssize(calls.back()) == shape.rows ||
        (!shape.mayPad && lengths[calls.back().front()] != lengths[index]))
      calls.emplace_back();
    calls.back().push_back(index);
  }
  return calls;
}

} // namespace

std::vector<Batch> planBatches(ArrayRef<int64_t> lengths, CallShape shape) {
  std::vector<Batch> batches;
  int64_t tokens = 0;
  for (Call &call : planCalls(lengths, shape)) {
    int64_t more = shape.rows * lengths[call.front()];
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
