// Rearranges constant weights into the layouts that Packing describes.
#ifndef MLC_COMPILER_KERNELS_PACK_PACK_H
#define MLC_COMPILER_KERNELS_PACK_PACK_H

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace mlc {

// A weight as a batch of matrices: the element at (batch, depth, column) lies at the sum of the
// three offsets, which count elements.
struct WeightView {
  const char *data;
  int64_t elementBytes;
  std::vector<int64_t> batch, depth, columns;
  // Called now and then, to let go of the pages that have been read.
  std::function<void()> release;
};

int64_t panelsBytes(const WeightView &weight, int64_t panel);
// `out` is zeroed. The depth is a multiple of `group`.
void packPanels(const WeightView &weight, int64_t panel, int64_t group, char *out);

// Whether no pair of signed bytes sums to more than 128 or less than -128. The bytes are runs of
// `distance` that are in turn the first and the second of their pairs.
bool hasSmallPairs(std::span<const char> bytes, int64_t distance);

// Whether the lower half of every f32 is zero. `release` is as in WeightView.
bool fitsBf16(std::span<const char> bytes, const std::function<void()> &release);

// The weight is f32, with the nine filter taps as its batch and the input channels as its depth.
int64_t winogradBytes(const WeightView &weight, int64_t panel, int64_t m);
void packWinograd(const WeightView &weight, int64_t panel, int64_t m, char *out);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PACK_PACK_H
