#include "compiler/weights/balance.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numeric>

namespace mlc {

// For each term, over all columns.
static std::vector<double> findMeanSquares(const WeightView &weight, NumberKind kind) {
  constexpr int64_t termsPerTask = 64;
  int64_t depth = std::ssize(weight.depth);
  int64_t columns = std::ssize(weight.batch) * std::ssize(weight.columns);
  std::vector<double> means(depth);
  auto sumTerms = [&](size_t task) {
    int64_t first = static_cast<int64_t>(task) * termsPerTask;
    int64_t count = std::min(termsPerTask, depth - first);
    std::array<double, termsPerTask> sums{};
    for (int64_t batch : weight.batch)
      for (int64_t column : weight.columns)
        for (int64_t term = 0; term < count; ++term) {
          int64_t offset = batch + column + weight.depth[first + term];
          double number = readFloat(weight.data + offset * weight.elementBytes, kind);
          sums[term] += number * number;
        }
    for (int64_t term = 0; term < count; ++term)
      means[first + term] = sums[term] / static_cast<double>(columns);
  };
  shareOutInWaves(llvm::divideCeilSigned(depth, termsPerTask),
                  depth * columns * weight.elementBytes, weight.release, sumTerms);
  return means;
}

// A factor is the geometric mean of its term's size and the whole weight's. Evening the terms out
// fully is less accurate, since it magnifies the activations that meet large terms.
std::vector<float> findBalance(const WeightView &weight, NumberKind kind) {
  std::vector<double> squares = findMeanSquares(weight, kind);
  double whole = std::reduce(squares.begin(), squares.end()) / static_cast<double>(squares.size());
  // A term of zeros needs a factor too.
  constexpr double leastShare = 1.0 / 256;
  std::vector<float> factors;
  factors.reserve(squares.size());
  for (double square : squares)
    factors.push_back(static_cast<float>(std::pow((square + whole * leastShare) * whole, 0.25)));
  return factors;
}

} // namespace mlc
