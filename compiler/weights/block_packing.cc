#include "compiler/weights/block_packing.h"

#include "compiler/weights/block_search.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace mlc {
namespace {

using llvm::support::endian::read32le;

// Writes the record of one block of a panel.
class Record {
public:
  Record(const BlockLayout &layout, char *start) : layout(layout), start(start) {}

  // The layout's types hold both exactly.
  void setParameters(int64_t column, float zero, float scale) const {
    if (layout.scale == NumberKind::Unsigned)
      start[column] = static_cast<char>((std::bit_cast<uint32_t>(scale) - ShortScale::bias) >>
                                        ShortScale::droppedBits);
    else
      write(start, column, layout.scale, scale);
    if (layout.zero)
      write(start + layout.zerosOffset(), column, *layout.zero,
            zero * static_cast<float>(layout.zeroParts()));
  }

  // `codes` are in order from the lowest bit.
  void setCodes(int64_t column, int64_t step, uint32_t codes) const {
    auto exchange = [&](uint32_t lower, int distance) {
      uint32_t differing = (codes ^ codes >> distance) & lower;
      codes ^= differing | differing << distance;
    };
    // The halves of the word are shuffled together.
    if (layout.bits == 4) {
      exchange(0x0000ff00, 8);
      exchange(0x00f000f0, 4);
    }
    llvm::support::endian::write32le(start + layout.codesOffset() + step * layout.stepBytes() +
                                         column * BlockLayout::wordBytes,
                                     codes);
  }

private:
  static void write(char *numbers, int64_t index, NumberKind kind, float value) {
    auto bits = std::bit_cast<uint32_t>(value);
    if (kind == NumberKind::BF16) {
      bits >>= 16;
    } else if (kind == NumberKind::Unsigned) {
      bits = static_cast<uint32_t>(value);
    } else if (kind == NumberKind::F16) {
      llvm::APFloat half(value);
      bool isInexact = false;
      half.convert(llvm::APFloat::IEEEhalf(), llvm::APFloat::rmNearestTiesToEven, &isInexact);
      bits = half.bitcastToAPInt().getZExtValue();
    }
    std::memcpy(numbers + index * BlockLayout::bytesOf(kind), &bits, BlockLayout::bytesOf(kind));
  }

  const BlockLayout &layout;
  char *start;
};

// A part of a weight that fills one record. Its columns count within the batch.
struct Part {
  int64_t batch, firstColumn, columns, firstTerm, terms;
};

struct Extent {
  int64_t batches, columns, depth, sourceBytes;
};

void forEachRecord(const Extent &extent, const BlockLayout &layout,
                   const std::function<void()> &release, char *out,
                   llvm::function_ref<void(const Part &, const Record &)> fill) {
  int64_t panels = llvm::divideCeilSigned(extent.columns, layout.panel);
  shareOutInWaves(extent.batches * panels, extent.sourceBytes, release, [&](size_t task) {
    auto number = static_cast<int64_t>(task);
    Part part{.batch = number / panels, .firstColumn = number % panels * layout.panel};
    part.columns = std::min(layout.panel, extent.columns - part.firstColumn);
    char *start = out + number * layout.panelBytes(extent.depth);
    for (; part.firstTerm < extent.depth; part.firstTerm += layout.terms) {
      part.terms = std::min(layout.terms, extent.depth - part.firstTerm);
      fill(part, Record(layout, start));
      start += layout.recordBytes();
    }
  });
}

// Reads a step's codes from a table, a word at a time where they lie so.
class CodeReader {
public:
  CodeReader(const BitTable &codes, int64_t leastCode, const BlockLayout &layout)
      : codes(codes), leastCode(leastCode), bits(layout.bits), stepTerms(layout.stepTerms()),
        isWord(codes.depth.size() / stepTerms + 1, codes.bits == bits) {
    for (int64_t term = 0; term < std::ssize(codes.depth); ++term)
      if (codes.depth[term] != codes.depth[term - term % stepTerms] + term % stepTerms * bits)
        isWord[term / stepTerms] = false;
    isWord.back() = false;
    for (int64_t term = 0; term < stepTerms; ++term)
      signs |= static_cast<uint32_t>(-leastCode) << term * bits;
  }

  uint32_t read(int64_t column, int64_t step) const {
    int64_t first = step * stepTerms, start = codes.columns[column];
    if (int64_t bit = start + codes.depth[first]; isWord[step] && bit % 8 == 0)
      return read32le(codes.data + bit / 8) ^ signs;
    uint32_t word = 0;
    for (int64_t term = std::min(first + stepTerms, std::ssize(codes.depth)); term-- > first;)
      word = word << bits | (codes.readInteger(start + codes.depth[term]) - leastCode);
    return word;
  }

private:
  const BitTable &codes;
  int64_t leastCode, bits, stepTerms;
  std::vector<uint8_t> isWord;
  uint32_t signs = 0;
};

// Hadamard's transform, divided by its size, which is the inverse of the activation's.
void rotate(std::span<Columns> block) {
  for (size_t distance = 1; distance < block.size(); distance *= 2)
    for (size_t start = 0; start < block.size(); start += 2 * distance)
      for (size_t i = start; i < start + distance; ++i) {
        Columns first = block[i] / 2, second = block[i + distance] / 2;
        block[i] = first + second;
        block[i + distance] = first - second;
      }
}

} // namespace

void roundToBlocks(const WeightView &weight, NumberKind kind, llvm::ArrayRef<float> balance,
                   bool isRotated, const BlockLayout &layout, char *out) {
  Extent extent{std::ssize(weight.batch), std::ssize(weight.columns), std::ssize(weight.depth)};
  extent.sourceBytes = extent.batches * extent.columns * extent.depth * weight.elementBytes;
  int64_t stepTerms = layout.stepTerms();
  forEachRecord(extent, layout, weight.release, out, [&](const Part &part, const Record &record) {
    for (int64_t first = 0; first < part.columns; first += searchedColumns) {
      int64_t width = std::min<int64_t>(searchedColumns, part.columns - first);
      BlockOfColumns storage{};
      std::span<Columns> block(storage.data(), layout.terms);
      for (int64_t column = 0; column < width; ++column) {
        int64_t start =
            weight.batch[part.batch] + weight.columns[part.firstColumn + first + column];
        for (int64_t term = 0; term < part.terms; ++term)
          block[term][column] = readFloat(
              weight.data + (start + weight.depth[part.firstTerm + term]) * weight.elementBytes,
              kind);
      }
      for (int64_t term = 0; term < part.terms && !balance.empty(); ++term)
        if (float factor = balance[part.firstTerm + term]; factor > 0)
          block[term] /= factor;
      if (isRotated)
        rotate(block);
      RoundedBlock rounded = layout.bits == 4 ? roundTo4Bits(block) : roundTo8Bits(block);
      for (int64_t column = 0; column < width; ++column) {
        record.setParameters(first + column, rounded.zero[column], rounded.scale[column]);
        for (int64_t step = 0; step * stepTerms < layout.terms; ++step) {
          uint32_t word = 0;
          for (int64_t term = (step + 1) * stepTerms; term-- > step * stepTerms;)
            word = word << layout.bits | static_cast<uint32_t>(rounded.codes[term][column]);
          record.setCodes(first + column, step, word);
        }
      }
    }
  });
}

void copyToBlocks(const QuantizedMatrix &weight, int64_t batches, int64_t leastCode,
                  const BlockLayout &layout, const std::function<void()> &release, char *out) {
  Extent extent{batches, std::ssize(weight.codes.columns) / batches, std::ssize(weight.codes.depth),
                static_cast<int64_t>(weight.codes.bytes)};
  CodeReader reader(weight.codes, leastCode, layout);
  int64_t stepTerms = layout.stepTerms();
  forEachRecord(extent, layout, release, out, [&](const Part &part, const Record &record) {
    int64_t firstStep = part.firstTerm / stepTerms;
    int64_t steps = llvm::divideCeilSigned(part.terms, stepTerms);
    for (int64_t place = 0; place < part.columns; ++place) {
      int64_t column = part.batch * extent.columns + part.firstColumn + place;
      record.setParameters(
          place, weight.zeros.read(column, part.firstTerm) - static_cast<float>(leastCode),
          weight.scales.read(column, part.firstTerm));
      for (int64_t step = 0; step < steps; ++step)
        record.setCodes(place, step, reader.read(column, firstStep + step));
    }
  });
}

} // namespace mlc
