#include "tasks/speech/timestamps.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

// The encoder halves the frames, and each of its positions has a token.
constexpr int64_t framesPerToken = 2;

void forbidRange(MutableArrayRef<float> logits, int64_t first, int64_t end) {
  for (int64_t id = std::max<int64_t>(first, 0); id < std::min(end, std::ssize(logits)); ++id)
    logits[id] = -INFINITY;
}

} // namespace

void Timestamps::constrain(MutableArrayRef<float> logits, ArrayRef<int64_t> ids) const {
  int64_t size = std::ssize(logits);
  // The token before the times is the one that asks for none.
  forbidRange(logits, zero - 1, zero);
  if (ids.empty()) {
    forbidRange(logits, 0, zero);
    if (latestStart)
      forbidRange(logits, zero + std::clamp<int64_t>(*latestStart, 0, size) + 1, size);
    return;
  }
  bool closesSegment = isTime(ids.back()) && ids.size() > 1 && !isTime(ids[ids.size() - 2]);
  if (closesSegment)
    forbidRange(logits, 0, endToken);
  else if (isTime(ids.back()))
    forbidRange(logits, zero, size);
  // A segment may start where the last one ended, but must have a length.
  auto latest = find_if(reverse(ids), [&](int64_t id) { return isTime(id); });
  if (latest != ids.rend())
    forbidRange(logits, zero, *latest + !closesSegment);

  // A time comes next if all times together are likelier than any other token.
  if (zero >= size)
    return;
  double likeliestText = *max_element(logits.take_front(zero)), times = 0;
  for (double logit : logits.drop_front(zero))
    times += std::exp(logit - likeliestText);
  if (times > 1)
    forbidRange(logits, 0, zero);
}

std::vector<TimedTokens> Timestamps::split(ArrayRef<int64_t> ids, int64_t &frames) const {
  auto timeOf = [&](int64_t id) { return (id - zero) * framesPerToken; };
  std::vector<TimedTokens> segments;
  size_t start = 0;
  for (size_t index = 1; index < ids.size(); ++index)
    if (isTime(ids[index - 1]) && isTime(ids[index])) {
      segments.push_back(
          {ids.slice(start, index - start), timeOf(ids[start]), timeOf(ids[index - 1])});
      start = index;
    }
  ArrayRef<int64_t> rest = ids.drop_front(start);
  bool isClosed = rest.size() > 1 && isTime(rest.back());
  if (isClosed || segments.empty())
    segments.push_back({rest, !rest.empty() && isTime(rest.front()) ? timeOf(rest.front()) : 0,
                        isClosed ? timeOf(rest.back()) : frames});
  else if (segments.back().end > 0)
    frames = segments.back().end;
  return segments;
}

} // namespace mlc::tasks
