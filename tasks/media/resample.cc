#include "tasks/media/resample.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <numbers>
#include <numeric>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr int fractionBits = 22;

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double radiusOf(Filter filter) {
  return filter == Filter::Lanczos   ? 3
         : filter == Filter::Bicubic ? 2
         : filter == Filter::Box     ? 0.5
                                     : 1;
}

double weightAt(Filter filter, double offset) {
  double x = std::abs(offset);
  if (filter == Filter::Box)
    return offset > -0.5 && offset <= 0.5;
  if (x >= radiusOf(filter))
    return 0;
  switch (filter) {
  case Filter::Lanczos:
    return sinc(x) * sinc(x / 3);
  case Filter::Bicubic: // Catmull and Rom's.
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
  case Filter::Hamming:
    return sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x));
  default:
    return 1 - x;
  }
}

// The old pixels that make one new one.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

Taps findTaps(int64_t index, int64_t oldSize, int64_t newSize, Filter filter) {
  if (index < 0 || index >= newSize)
    return {};
  double scale = static_cast<double>(oldSize) / static_cast<double>(newSize);
  double centre = (static_cast<double>(index) + 0.5) * scale;
  if (filter == Filter::Nearest || oldSize == newSize)
    return {std::min(static_cast<int64_t>(centre), oldSize - 1), {1 << fractionBits}};
  double stretch = std::max(scale, 1.0), reach = radiusOf(filter) * stretch;
  Taps taps{std::max<int64_t>(std::llround(centre - reach), 0)};
  std::vector<double> weights;
  for (int64_t at = taps.first; at < std::min<int64_t>(std::llround(centre + reach), oldSize); ++at)
    weights.push_back(weightAt(filter, (static_cast<double>(at) - centre + 0.5) / stretch));
  double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double weight : weights)
    taps.weights.push_back(
        static_cast<int32_t>(std::lround(std::ldexp(weight / total, fractionBits))));
  return taps;
}

// Scales the width, and swaps it with the height.
Expected<io::Tensor> resampleAndTurn(const io::Tensor &pixels, Extent extent, Filter filter) {
  int64_t height = pixels.shape()[0], width = pixels.shape()[1], channels = pixels.shape()[2];
  Expected<io::Tensor> result = io::Tensor::create(io::ui8Type, {extent.size, height, channels});
  if (!result)
    return result;
  std::vector<Taps> allTaps;
  for (int64_t index = 0; index < extent.size; ++index)
    allTaps.push_back(findTaps(extent.start + index, width, extent.scaled, filter));
  const auto *in = static_cast<const uint8_t *>(pixels.data());
  auto *out = static_cast<uint8_t *>(result->data());
  for (int64_t row = 0; row < height; ++row)
    for (auto [column, taps] : enumerate(allTaps))
      for (int64_t channel = 0; channel < channels; ++channel) {
        const uint8_t *samples = &in[(row * width + taps.first) * channels + channel];
        int32_t sum = 1 << (fractionBits - 1);
        for (auto [tap, weight] : enumerate(taps.weights))
          sum += weight * samples[tap * channels];
        out[(column * height + row) * channels + channel] = std::clamp(sum >> fractionBits, 0, 255);
      }
  return result;
}

} // namespace

Expected<io::Tensor> resample(const io::Tensor &pixels, Extent rows, Extent columns,
                              Filter filter) {
  Expected<io::Tensor> turned = resampleAndTurn(pixels, columns, filter);
  return turned ? resampleAndTurn(*turned, rows, filter) : std::move(turned);
}

} // namespace mlc::tasks
