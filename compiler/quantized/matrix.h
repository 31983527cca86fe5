// A quantised constant as a product sees it, in the bits that the model stores it in.
#ifndef MLC_COMPILER_QUANTIZED_MATRIX_H
#define MLC_COMPILER_QUANTIZED_MATRIX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Endian.h"

#include <bit>
#include <vector>

namespace mlc {

enum class NumberKind : uint8_t { Unsigned, Signed, F32, F16, BF16 };

inline float readFloat(const char *address, NumberKind kind) {
  using namespace llvm::support::endian;
  if (kind == NumberKind::F32)
    return std::bit_cast<float>(read32le(address));
  uint32_t half = read16le(address);
  if (kind == NumberKind::BF16)
    return std::bit_cast<float>(half << 16);
  // Put in the place of an f32's bits, an f16 is too small by the difference of their biases.
  uint32_t magnitude = (half & 0x7fff) << 13;
  magnitude = (half & 0x7c00) == 0x7c00
                  ? magnitude | 0x7f800000
                  : std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  return std::bit_cast<float>(magnitude | (half & 0x8000) << 16);
}

// A number for each column and term, which starts at the bit `columns[column] + depth[term]`.
// Integers have 1, 2, 4 or 8 bits, and do not straddle bytes.
struct BitTable {
  bool isInteger() const { return kind == NumberKind::Unsigned || kind == NumberKind::Signed; }

  int readInteger(int64_t bit) const {
    int value = static_cast<uint8_t>(data[bit / 8]) >> bit % 8 & ((1 << bits) - 1);
    int sign = kind == NumberKind::Signed ? 1 << (bits - 1) : 0;
    return (value ^ sign) - sign;
  }
  float read(int64_t column, int64_t term) const {
    int64_t bit = columns[column] + depth[term];
    return isInteger() ? static_cast<float>(readInteger(bit)) : readFloat(data + bit / 8, kind);
  }

  bool operator==(const BitTable &) const = default;

  const char *data = nullptr;
  size_t bytes = 0;
  NumberKind kind = NumberKind::F32;
  int bits = 32;
  std::vector<int64_t> columns, depth;
};

// The element is `(code - zero) * scale`.
struct QuantizedMatrix {
  bool operator==(const QuantizedMatrix &) const = default;

  BitTable codes, zeros, scales;
  // Each run of so many terms shares its zero and its scale. 0 if all of a column's terms do.
  int64_t block = 0;
};

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZED_MATRIX_H
