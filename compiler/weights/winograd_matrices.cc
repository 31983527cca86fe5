#include "compiler/weights/winograd_matrices.h"

#include <cmath>

namespace mlc {

// Among the opposite pairs of sixteenths, which keep the transforms short and their factors exact,
// these come within a few percent of the least root-mean-square error on random tiles. For m = 4
// that is under half the error of 0, 1, -1, 2, -2, and an outlier spreads a sixth as much.
static std::vector<double> choosePoints(int64_t m) {
  if (m == 2)
    return {1, -1, 0};
  if (m == 3)
    return {0.375, -0.375, 1.25, -1.25};
  return {0.625, -0.625, 1.5, -1.5, 0};
}

// The Toom-Cook construction, at m + 1 finite points and infinity.
WinogradMatrices::WinogradMatrices(int64_t m) : output(m, std::vector<double>(m + 2)) {
  std::vector<double> points = choosePoints(m);
  int64_t finite = m + 1;
  for (int64_t j = 0; j <= finite; ++j) {
    // The polynomial that vanishes at every other finite point, and its value at this one.
    std::vector<double> polynomial(m + 2);
    polynomial[0] = 1;
    double value = 1;
    for (int64_t other = 0; other < finite; ++other) {
      if (other == j)
        continue;
      for (int64_t power = m + 1; power >= 0; --power)
        polynomial[power] = (power ? polynomial[power - 1] : 0) - points[other] * polynomial[power];
      if (j < finite)
        value *= points[j] - points[other];
    }
    input.push_back(polynomial);
    if (j == finite)
      break;
    filter.push_back({1 / value, points[j] / value, points[j] * points[j] / value});
    for (int64_t i = 0; i < m; ++i)
      output[i][j] = std::pow(points[j], i);
  }
  filter.push_back({0, 0, 1});
  output[m - 1][finite] = 1;
}

} // namespace mlc
