#include "compiler/weights/scan.h"

#include "llvm/Support/Endian.h"

#include <cmath>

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

bool fitsBf16(llvm::ArrayRef<char> bytes, const std::function<void()> &release) {
  // Most weights fail in the first block.
  constexpr int64_t blockBytes = 4096;
  for (int64_t block = 0; block < std::ssize(bytes); block += blockBytes) {
    uint32_t seen = 0;
    for (int64_t i = block, end = std::min(block + blockBytes, std::ssize(bytes)); i < end; i += 4)
      seen |= llvm::support::endian::read32le(&bytes[i]);
    if (seen & 0xffff)
      return false;
    if (block % waveBytes == waveBytes - blockBytes)
      release();
  }
  return true;
}

} // namespace mlc
