// Finds the codes, the scale and the zero that stand for a block of weights with the least error.
#ifndef MLC_COMPILER_WEIGHTS_BLOCK_SEARCH_H
#define MLC_COMPILER_WEIGHTS_BLOCK_SEARCH_H

#include <array>
#include <cstdint>
#include <span>

namespace mlc {

// Four columns are searched at once.
constexpr int searchedColumns = 4, mostSearchedTerms = 64;
using Columns = float __attribute__((vector_size(searchedColumns * sizeof(float))));
using BlockOfColumns = std::array<Columns, mostSearchedTerms>;

// A weight is near `(code - zero) * scale`.
struct RoundedBlock {
  BlockOfColumns codes;
  Columns zero, scale;
};

// Codes from 0 to 15, a zero from 0 to 255 sixteenths, and a ShortScale. The weight is balanced.
RoundedBlock roundTo4Bits(std::span<const Columns> weights);

// Codes from 0 to 255, around this zero. The scale fits bf16, and is NaN if a weight is not finite.
constexpr int middleOfByte = 128;
RoundedBlock roundTo8Bits(std::span<const Columns> weights);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_BLOCK_SEARCH_H
