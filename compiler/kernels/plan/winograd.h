// Winograd's F(m x m, 3 x 3): where it applies, which m pays, and its matrices.
#ifndef MLC_COMPILER_KERNELS_PLAN_WINOGRAD_H
#define MLC_COMPILER_KERNELS_PLAN_WINOGRAD_H

#include "compiler/kernels/plan/machine.h"

#include <vector>

namespace mlc {

// With n = m + 2, a row of the result is `output * ((filter * g) . (input * d))`. The points of
// interpolation, one to each row of `input` and column of `output`, start with opposite pairs.
struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;
  explicit WinogradMatrices(int64_t m);

  Matrix input;  // n x n
  Matrix filter; // n x 3
  Matrix output; // m x n
};

struct ConvolutionSize {
  int64_t images, height, width, inputs, outputs;
  int64_t tiles(int64_t m) const { return images * ((height + m - 1) / m) * ((width + m - 1) / m); }
};

// The fastest m for a 3x3 convolution of stride 1, or 0 if the direct form is faster.
int64_t chooseWinogradTile(const Machine &machine, const ConvolutionSize &size);

// The most tiles to transform at once.
int64_t maxWinogradBlock(const Machine &machine, int64_t m, int64_t inputs, int64_t outputs);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PLAN_WINOGRAD_H
