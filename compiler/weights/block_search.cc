#include "compiler/weights/block_search.h"

#include "compiler/weights/block_layout.h"

#include <bit>
#include <cmath>

namespace mlc {
namespace {

using Words = int32_t __attribute__((vector_size(sizeof(Columns))));

Columns all(float value) { return Columns{} + value; }
Words bitsOf(Columns x) { return std::bit_cast<Words>(x); }
Columns fromBits(Words x) { return std::bit_cast<Columns>(x); }
Columns least(Columns x, Columns y) { return x < y ? x : y; }
Columns greatest(Columns x, Columns y) { return x > y ? x : y; }

// The nearest integer from 0 to `most`. Adding 1.5 * 2^23 leaves no room for a fraction.
Columns roundToCode(Columns x, float most) {
  constexpr float rounder = 0x1.8p23F;
  return least(greatest(x, all(0)), all(most)) + rounder - rounder;
}

Columns dropBits(Columns x, int count) {
  return fromBits((bitsOf(x) + (1 << (count - 1))) & -(1 << count));
}

Columns roundToBf16(Columns x) { return dropBits(x, 16); }

struct Grid {
  Columns zero, scale;
};

// Tries grids on a block, which it scales by a power of two so that no square overflows.
class Search {
public:
  Search(std::span<const Columns> weights, float mostCode, float leastUnit)
      : terms(weights.size()), mostCode(mostCode) {
    constexpr int32_t exponentBits = 0x7f800000;
    Words exponent = bitsOf(all(leastUnit));
    for (Columns weight : weights) {
      Words own = bitsOf(weight) & exponentBits;
      exponent = own > exponent ? own : exponent;
    }
    unit = exponent == exponentBits ? all(NAN) : fromBits(exponent);
    Columns inverse = 1 / unit;
    for (size_t i = 0; i < terms; ++i) {
      x[i] = weights[i] * inverse;
      low = least(low, x[i]);
      high = greatest(high, x[i]);
    }
    // Zeros need a scale too.
    high = greatest(high, low + 0x1p-10F);
  }

  Columns roundToShortScale(Columns scale) const {
    Columns real = least(greatest(scale * unit, all(ShortScale::least)), all(ShortScale::greatest));
    return dropBits(real, ShortScale::droppedBits) / unit;
  }

  // The grid that is nearest, by least squares, to the weights with the codes that `grid` gives
  // them.
  Grid refit(const Grid &grid) const {
    Columns inverse = 1 / grid.scale, sumX{}, sumQ{}, sumQQ{}, sumQX{};
    for (size_t i = 0; i < terms; ++i) {
      Columns code = roundToCode(x[i] * inverse + grid.zero, mostCode);
      sumX += x[i];
      sumQ += code;
      sumQQ += code * code;
      sumQX += code * x[i];
    }
    auto count = static_cast<float>(terms);
    Columns scale =
        roundToShortScale((count * sumQX - sumQ * sumX) / (count * sumQQ - sumQ * sumQ));
    return {(sumQ - sumX / scale) / count, scale};
  }

  void consider(const Grid &grid) {
    Columns inverse = 1 / grid.scale, error{};
    for (size_t i = 0; i < terms; ++i) {
      Columns level = roundToCode(x[i] * inverse + grid.zero, mostCode) - grid.zero;
      Columns difference = level * grid.scale - x[i];
      error += difference * difference;
    }
    Words isBetter = error < leastError;
    best = {isBetter ? grid.zero : best.zero, isBetter ? grid.scale : best.scale};
    leastError = isBetter ? error : leastError;
  }

  RoundedBlock finish() const {
    RoundedBlock result{.zero = best.zero, .scale = best.scale * unit};
    Columns inverse = 1 / best.scale;
    for (size_t i = 0; i < terms; ++i)
      result.codes[i] = roundToCode(x[i] * inverse + best.zero, mostCode);
    return result;
  }

  // They have 0 between them.
  Columns low{}, high{};

private:
  size_t terms;
  float mostCode;
  Columns unit;
  BlockOfColumns x;
  Grid best{all(0), all(1)};
  Columns leastError = all(INFINITY);
};

} // namespace

RoundedBlock roundTo4Bits(std::span<const Columns> weights) {
  constexpr float mostCode = 15, zeroParts = 16;
  // A start spreads the block's range over so many steps, and moves its middle by a part of one.
  struct Start {
    float steps, shift;
  };
  constexpr auto starts = std::to_array<Start>(
      {{15, 0}, {15.7, 0.3}, {15.7, -0.3}, {14.4, 0.3}, {14.4, -0.3}, {16.3, 0}, {13.9, 0}});

  Search search(weights, mostCode, ShortScale::least);
  auto consider = [&](const Grid &grid) {
    search.consider({roundToCode(grid.zero * zeroParts, UINT8_MAX) / zeroParts, grid.scale});
  };
  auto spread = [&](Start start) {
    Columns scale = search.roundToShortScale((search.high - search.low) / start.steps);
    return Grid{mostCode / 2 + start.shift - (search.high + search.low) / 2 / scale, scale};
  };
  consider(spread(starts.front()));
  for (Start start : starts)
    consider(search.refit(spread(start)));
  return search.finish();
}

RoundedBlock roundTo8Bits(std::span<const Columns> weights) {
  // Each scale rounds the weights differently, and among a few, one is luckier than the rest.
  constexpr int scales = 8;
  constexpr float stepsApart = 0.7;
  Search search(weights, UINT8_MAX, 0x1p-100F);
  // The side with the largest magnitude gets the extra code.
  Columns largest = search.high > -search.low ? search.high : search.low;
  for (int i = 0; i < scales; ++i)
    search.consider({all(middleOfByte),
                     roundToBf16(largest / (static_cast<float>(i) * stepsApart - middleOfByte))});
  return search.finish();
}

} // namespace mlc
