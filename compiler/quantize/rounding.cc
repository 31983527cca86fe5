#include "compiler/quantize/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace mlc {
namespace {

template <typename T>
T load(const char *data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

// Without their sign, floats order as their bits do, and NaN comes last.
int32_t loadMagnitude(const char *data, int64_t index) {
  return load<int32_t>(data, index) & INT32_MAX;
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
int8_t roundToCode(float value) {
  return static_cast<int8_t>(std::bit_cast<int32_t>(value + 0x1.8p23F));
}

// The weights as runs along the innermost dimensions of one kind.
struct Runs {
  explicit Runs(std::span<const WeightDim> dims) : spansChannels(dims.back().isChannel) {
    for (; !dims.empty() && dims.back().isChannel == spansChannels;
         dims = dims.first(dims.size() - 1))
      length *= dims.back().size;
    channels = spansChannels ? length : 1;
    for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
      size_t inner = firstChannels.size();
      for (int64_t index = 1; index < dim->size; ++index)
        for (size_t run = 0; run < inner; ++run)
          firstChannels.push_back(firstChannels[run] + (dim->isChannel ? index * channels : 0));
      channels *= dim->isChannel ? dim->size : 1;
    }
  }

  bool spansChannels;
  int64_t length = 1;
  int64_t channels = 1;
  std::vector<int64_t> firstChannels{0};
};

// For each channel, the magnitude that 127 codes must reach: of a weight, or of a pair's sum, to
// which rounding adds one code at most.
std::vector<int32_t> findLargest(const char *in, std::span<const WeightDim> dims,
                                 const Runs &runs) {
  int64_t distance = 0;
  for (const WeightDim &dim : dims)
    distance = dim.isPaired ? 1 : distance * dim.size;
  auto isFirstOfPair = [&](int64_t index) { return distance && index / distance % 2 == 0; };
  std::vector<int32_t> masks;
  for (int64_t i = 0; i < runs.length; ++i)
    masks.push_back(isFirstOfPair(i) ? INT32_MAX : 0);

  std::vector<int32_t> largest(runs.channels);
  auto include = [&](int64_t channel, int64_t count, auto magnitude) {
    int32_t *__restrict top = &largest[channel];
    if (runs.spansChannels) {
      for (int64_t i = 0; i < count; ++i)
        top[i] = std::max(top[i], magnitude(i));
      return;
    }
    int32_t most = *top;
    for (int64_t i = 0; i < count; ++i)
      most = std::max(most, magnitude(i));
    *top = most;
  };
  int64_t start = 0, pairs = distance < runs.length ? runs.length - distance : runs.length;
  for (int64_t channel : runs.firstChannels) {
    const char *run = in + start * sizeof(float);
    include(channel, runs.length, [=](int64_t i) { return loadMagnitude(run, i); });
    include(channel, isFirstOfPair(start) ? pairs : 0, [=, mask = masks.data()](int64_t i) {
      return std::bit_cast<int32_t>(load<float>(run, i) + load<float>(run, i + distance)) & mask[i];
    });
    start += runs.length;
  }
  return largest;
}

} // namespace

void roundToBf16(const char *in, std::span<uint16_t> out) {
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    auto bits = load<uint32_t>(in, i);
    bool isNan = loadMagnitude(in, i) > 0x7f800000;
    out[i] = (isNan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
}

ChannelScales quantizeChannels(const char *in, std::span<const WeightDim> dims, int8_t *out) {
  Runs runs(dims);
  const int64_t length = runs.length;
  std::vector<int32_t> largest = findLargest(in, dims, runs);
  ChannelScales result{{}, std::vector<int32_t>(runs.channels)};
  std::vector<float> inverses;
  for (int32_t bits : largest) {
    float top = std::max(std::bit_cast<float>(bits), 0x1p-100F);
    result.scales.push_back(std::isfinite(top) ? top / 127 : NAN);
    inverses.push_back(127 / top);
  }

  for (int64_t channel : runs.firstChannels) {
    int8_t *__restrict codes = out;
    int32_t *__restrict sum = &result.sums[channel];
    const float *__restrict inverse = &inverses[channel];
    if (runs.spansChannels) {
      for (int64_t i = 0; i < length; ++i)
        sum[i] += codes[i] = roundToCode(load<float>(in, i) * inverse[i]);
    } else {
      int32_t total = 0;
      for (int64_t i = 0; i < length; ++i)
        total += codes[i] = roundToCode(load<float>(in, i) * *inverse);
      *sum += total;
    }
    in += length * sizeof(float);
    out += length;
  }
  return result;
}

} // namespace mlc
