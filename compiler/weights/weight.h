#ifndef MLC_COMPILER_WEIGHTS_WEIGHT_H
#define MLC_COMPILER_WEIGHTS_WEIGHT_H

#include "compiler/quantized/matrix.h"

#include <functional>
#include <memory>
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
  // What an element is, if it is floating-point.
  NumberKind kind = NumberKind::F32;
  // For a weight that the model has quantised. `bytes` are then its codes, and the axes have only
  // their sizes.
  std::shared_ptr<const QuantizedMatrix> quantized;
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
