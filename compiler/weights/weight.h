#ifndef MLC_COMPILER_WEIGHTS_WEIGHT_H
#define MLC_COMPILER_WEIGHTS_WEIGHT_H

#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <vector>

namespace mlc {

// A constant as a product sees it: a batch of matrices of depth by columns.
struct Weight {
  struct Axis {
    // The stride counts elements.
    int64_t size, stride;
    auto operator<=>(const Axis &) const = default;
  };
  // Walked as one, in row-major order.
  using Axes = std::vector<Axis>;

  llvm::ArrayRef<char> bytes;
  int64_t elementBytes;
  Axes batch, depth, columns;
  // How many elements are not zero. Only a pruned weight's are counted.
  int64_t nonzeros = 0;
  // Called now and then, to let go of the pages that have been read.
  std::function<void()> release;
};

// How much of a weight is read before `release` is due.
constexpr int64_t waveBytes = 32 << 20;

inline int64_t countPoints(const Weight::Axes &axes) {
  int64_t count = 1;
  for (Weight::Axis axis : axes)
    count *= axis.size;
  return count;
}

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_WEIGHT_H
