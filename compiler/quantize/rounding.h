// Converts f32 weights to narrower numbers.
#ifndef MLC_COMPILER_QUANTIZE_ROUNDING_H
#define MLC_COMPILER_QUANTIZE_ROUNDING_H

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace mlc {

// Rounds to the nearest even bf16. `in` holds one f32 for each of `out`, at any alignment.
void roundToBf16(const char *in, std::span<uint16_t> out);

struct WeightDim {
  int64_t size;
  // Whether its index, with those of the others so marked, chooses the output channel.
  bool isChannel;
  // Whether the codes at its indices 0 and 1, 2 and 3, and so on, must sum to at most 128 either
  // way. That holds for one dimension at most, which is even and no channel.
  bool isPaired = false;

  auto operator<=>(const WeightDim &) const = default;
};

// For each channel, in row-major order.
struct ChannelScales {
  // What a code is worth; NaN if a weight is not finite.
  std::vector<float> scales;
  // The sum of the codes.
  std::vector<int32_t> sums;
};

// Rounds each row-major weight to a code from -127 to 127, in the same order.
ChannelScales quantizeChannels(const char *in, std::span<const WeightDim> dims, int8_t *out);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZE_ROUNDING_H
