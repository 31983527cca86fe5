// The transforms of Winograd's F(m x m, 3 x 3).
#ifndef MLC_COMPILER_WEIGHTS_WINOGRAD_MATRICES_H
#define MLC_COMPILER_WEIGHTS_WINOGRAD_MATRICES_H

#include <cstdint>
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

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_WINOGRAD_MATRICES_H
