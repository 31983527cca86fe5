// Where the numbers of a weight in blocks lie. A panel holds a record for each block of the depth:
//
//   [a scale for each column][a zero for each, unless it is fixed][steps][a word for each column]
//
// A word's bytes are four neighbouring codes, as a dot instruction takes them. With 4 bits, their
// upper halves are the next four. Codes are unsigned, and the last block is filled up.
#ifndef MLC_COMPILER_WEIGHTS_BLOCK_LAYOUT_H
#define MLC_COMPILER_WEIGHTS_BLOCK_LAYOUT_H

#include "compiler/quantized/matrix.h"

#include <optional>

namespace mlc {

// A scale in a byte, which suits a balanced weight: five bits of an f32's exponent, and the first
// three of its fraction.
struct ShortScale {
  static constexpr int droppedBits = 20;
  static constexpr float least = 0x1p-24F, greatest = 0x1.ep7F;
  // The f32's bits are this plus the byte, moved up past the dropped ones.
  static constexpr auto bias = std::bit_cast<uint32_t>(least);
};

struct BlockLayout {
  static constexpr int64_t wordBytes = 4;

  static int64_t bytesOf(NumberKind kind) {
    return kind == NumberKind::F32 ? 4 : kind == NumberKind::Unsigned ? 1 : 2;
  }

  // The terms in a word.
  int64_t stepTerms() const { return 8 * wordBytes / bits; }
  // A zero that is a byte counts this many to a code, so that one of 4 bits can lie between codes.
  int64_t zeroParts() const { return zero == NumberKind::Unsigned ? 256 >> bits : 1; }

  int64_t zerosOffset() const { return panel * bytesOf(scale); }
  int64_t codesOffset() const { return zerosOffset() + (zero ? panel * bytesOf(*zero) : 0); }
  int64_t stepBytes() const { return panel * wordBytes; }
  int64_t recordBytes() const { return codesOffset() + terms / stepTerms() * stepBytes(); }
  int64_t countBlocks(int64_t depth) const { return (depth + terms - 1) / terms; }
  int64_t panelBytes(int64_t depth) const { return countBlocks(depth) * recordBytes(); }

  int64_t panel, bits, terms;
  // Unsigned is a ShortScale.
  NumberKind scale;
  std::optional<NumberKind> zero;
};

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_BLOCK_LAYOUT_H
