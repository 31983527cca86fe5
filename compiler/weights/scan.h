// What the planner asks of a weight's numbers.
#ifndef MLC_COMPILER_WEIGHTS_SCAN_H
#define MLC_COMPILER_WEIGHTS_SCAN_H

#include "compiler/weights/weight.h"

#include <bit>

namespace mlc {

// Whether no pair of signed bytes sums to more than 128 or less than -128. The bytes are runs of
// `distance` that are in turn the first and the second of their pairs.
bool hasSmallPairs(llvm::ArrayRef<char> bytes, int64_t distance);

// The least and the greatest code. It may stop early once they are more than `enough` apart.
std::pair<int, int> findCodeRange(const BitTable &codes, int enough);

// What a table holds at the first term of each block.
struct BlockParameters {
  float least, greatest;
  bool fitBf16 = true;
  // Whether each is a whole number of sixteenths, or of ones.
  bool areSixteenths = true, areIntegers = true;
};
BlockParameters scanParameters(const BitTable &table, int64_t blockTerms);

// Whether the lower half of every f32 is zero. `release` is as in Weight.
bool fitsBf16(llvm::ArrayRef<char> bytes, const std::function<void()> &release);
// Whether every f32 is a finite f16.
bool fitsF16(llvm::ArrayRef<char> bytes, const std::function<void()> &release);

// Whether every number, which is an f32 or a bf16, is finite once it is rounded to bf16.
bool staysFiniteInBf16(llvm::ArrayRef<char> bytes, int64_t elementBytes);

// The bits of an f32 as an f16, if it is one. Scaling lines the exponents up, of subnormals too.
inline uint16_t narrowExactly(float number) {
  auto bits = std::bit_cast<uint32_t>(number * 0x1p-112F);
  return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_SCAN_H
