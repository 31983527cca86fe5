#include "compiler/weights/scan.h"

#include "llvm/Support/Endian.h"

#include <cmath>
#include <cstring>

namespace mlc {

bool hasSmallPairs(llvm::ArrayRef<char> bytes, int64_t distance) {
  const auto *codes = reinterpret_cast<const int8_t *>(bytes.data());
  auto findLargest = [&](auto gap) {
    int16_t largest = 0;
    for (int64_t run = 0; run < std::ssize(bytes); run += 2 * gap)
      for (int64_t i = run; i < run + gap; ++i)
        largest = std::max(largest, static_cast<int16_t>(std::abs(codes[i] + codes[i + gap])));
    return largest;
  };
  // With a constant gap, neighbours are vectorised too.
  return (distance == 1 ? findLargest(std::integral_constant<int64_t, 1>())
                        : findLargest(distance)) <= 128;
}

std::pair<int, int> findCodeRange(const BitTable &codes, int enough) {
  int least = INT32_MAX, greatest = INT32_MIN;
  for (int64_t column : codes.columns) {
    for (int64_t term : codes.depth) {
      int code = codes.readInteger(column + term);
      least = std::min(least, code);
      greatest = std::max(greatest, code);
    }
    if (greatest - least > enough)
      break;
  }
  return {least, greatest};
}

BlockParameters scanParameters(const BitTable &table, int64_t blockTerms) {
  BlockParameters found{INFINITY, -INFINITY};
  // Only what is small can be a code's zero, and adding 1.5 * 2^23 rounds that.
  auto isInteger = [](float x) { return std::abs(x) < 0x1p22F && x + 0x1.8p23F - 0x1.8p23F == x; };
  for (int64_t column = 0; column < std::ssize(table.columns); ++column) {
    for (int64_t term = 0; term < std::ssize(table.depth); term += blockTerms) {
      float value = table.read(column, term);
      found.least = std::min(found.least, value);
      found.greatest = std::max(found.greatest, value);
      found.fitBf16 &= (std::bit_cast<uint32_t>(value) & 0xffff) == 0;
      found.areSixteenths &= isInteger(16 * value);
      found.areIntegers &= isInteger(value);
    }
  }
  return found;
}

// Whether `loss` gives no bit for any f32.
template <typename Loss>
static bool losesNothing(llvm::ArrayRef<char> bytes, const std::function<void()> &release,
                         Loss loss) {
  // Most weights fail in the first block.
  constexpr int64_t blockBytes = 4096;
  for (int64_t block = 0; block < std::ssize(bytes); block += blockBytes) {
    uint32_t lost = 0;
    for (int64_t i = block, end = std::min(block + blockBytes, std::ssize(bytes)); i < end; i += 4)
      lost |= loss(llvm::support::endian::read32le(&bytes[i]));
    if (lost)
      return false;
    if (block % waveBytes == waveBytes - blockBytes)
      release();
  }
  return true;
}

bool fitsBf16(llvm::ArrayRef<char> bytes, const std::function<void()> &release) {
  return losesNothing(bytes, release, [](uint32_t bits) { return bits & 0xffff; });
}

bool fitsF16(llvm::ArrayRef<char> bytes, const std::function<void()> &release) {
  return losesNothing(bytes, release, [](uint32_t bits) {
    constexpr float largest = 65504;
    auto size = std::bit_cast<float>(bits & 0x7fffffff);
    float back = std::bit_cast<float>(uint32_t{narrowExactly(size)} << 13) * 0x1p112F;
    return static_cast<uint32_t>(back != size) | static_cast<uint32_t>(size > largest);
  });
}

bool staysFiniteInBf16(llvm::ArrayRef<char> bytes, int64_t elementBytes) {
  // An f32 with the upper half of the greatest bf16 may be rounded up from it.
  constexpr uint16_t greatest = 0x7f7f, magnitude = 0x7fff;
  uint16_t most = 0;
  for (size_t end = elementBytes; end <= bytes.size(); end += elementBytes) {
    uint16_t upper = 0;
    std::memcpy(&upper, bytes.data() + end - sizeof upper, sizeof upper);
    most = std::max<uint16_t>(most, upper & magnitude);
  }
  return most < greatest;
}

} // namespace mlc
