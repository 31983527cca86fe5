#include "compiler/weights/pruned.h"

#include "compiler/emit/memory.h"
#include "compiler/weights/codecs.h"
#include "compiler/weights/nonzeros.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;

namespace mlc {

namespace {

// The bytes are a StoredPanel for each panel, then the segments. Each of those is a StoredSegment,
// then its StoredTerms.
#pragma pack(push, 2)
struct StoredPanel {
  int64_t start, segments;
};
struct StoredSegment {
  uint32_t block;
  uint16_t column, terms;
};
struct StoredTerm {
  uint16_t row; // In units of rowUnit bytes.
  float weight;
};
#pragma pack(pop)
constexpr int64_t rowUnit = pruned::maxBlockBytes >> 16;

// A weight's columns and blocks. Each pair of them is a cell, which has one segment or none.
struct Grid {
  Grid(const Weight &weight, const Format &format)
      : columns(countPaddedPoints(weight.columns, format.lanes)),
        panels(llvm::divideCeilSigned(columns, format.panel)),
        blocks(llvm::divideCeilSigned(countPaddedPoints(weight.depth, format.lanes),
                                      format.prunedDepth)) {}

  int64_t columns, panels, blocks;
};

template <typename T>
char *put(char *at, const T &value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

class PrunedCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    Grid grid(weight, format);
    int64_t mostSegments = std::min(grid.blocks * grid.columns, weight.nonzeros);
    return static_cast<int64_t>(grid.panels * sizeof(StoredPanel) +
                                mostSegments * sizeof(StoredSegment) +
                                weight.nonzeros * sizeof(StoredTerm));
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    std::vector<Nonzero> nonzeros = findNonzeros(weight, format.lanes);
    weight.release();
    Grid grid(weight, format);
    auto blockDepth = static_cast<uint32_t>(format.prunedDepth);
    int64_t rowBytes = format.prunedRows * weight.elementBytes;
    auto cellOf = [&](const Nonzero &nonzero) {
      return nonzero.depth / blockDepth * grid.columns + nonzero.column;
    };
    std::vector<uint16_t> terms(grid.blocks * grid.columns);
    for (const Nonzero &nonzero : nonzeros)
      ++terms[cellOf(nonzero)];

    // Where each cell's next term goes.
    std::vector<char *> places(terms.size());
    char *end = out + grid.panels * sizeof(StoredPanel);
    std::vector<StoredSegment> segments;
    for (int64_t panel = 0; panel < grid.panels; ++panel) {
      StoredPanel stored{.start = end - out};
      int64_t firstColumn = panel * format.panel,
              width = std::min(format.panel, grid.columns - firstColumn);
      for (int64_t block = 0; block < grid.blocks; ++block) {
        int64_t firstCell = block * grid.columns + firstColumn;
        segments.clear();
        for (int64_t column = 0; column < width; ++column)
          if (uint16_t count = terms[firstCell + column])
            segments.push_back({static_cast<uint32_t>(block * format.prunedDepth * rowBytes),
                                static_cast<uint16_t>(column), count});
        // Segments of equal length follow each other, so that the end of each is predicted.
        llvm::sort(segments, [](StoredSegment x, StoredSegment y) {
          return std::pair(x.terms, x.column) < std::pair(y.terms, y.column);
        });
        for (StoredSegment segment : segments) {
          places[firstCell + segment.column] = end = put(end, segment);
          end += segment.terms * sizeof(StoredTerm);
        }
        stored.segments += std::ssize(segments);
      }
      put(out + panel * sizeof(StoredPanel), stored);
    }
    for (const Nonzero &nonzero : nonzeros) {
      char *&place = places[cellOf(nonzero)];
      place = put(place,
                  StoredTerm{static_cast<uint16_t>(nonzero.depth % blockDepth * rowBytes / rowUnit),
                             std::bit_cast<float>(nonzero.bits)});
    }
  }
};

Index loadUnsigned(KernelBuilder &b, Address record, int64_t offset, unsigned bits) {
  Value narrow = load(b, b.advance(record, offset), b.getIntegerType(bits));
  return b.toIndex(bits == 64 ? narrow : arith::ExtUIOp::create(b, b.getI64Type(), narrow));
}

} // namespace

const Codec &getPrunedCodec() {
  static const PrunedCodec codec;
  return codec;
}

pruned::Panel pruned::loadPanel(KernelBuilder &b, Address weight, const Index &number) {
  Address panel = b.advance(weight, number * sizeof(StoredPanel));
  return {.start = loadUnsigned(b, panel, offsetof(StoredPanel, start), 64),
          .segments = loadUnsigned(b, panel, offsetof(StoredPanel, segments), 64)};
}

pruned::Segment pruned::loadSegment(KernelBuilder &b, Address weight, const Index &start) {
  Address segment = b.advance(weight, start);
  Index terms = loadUnsigned(b, segment, offsetof(StoredSegment, terms), 16);
  return {.block = loadUnsigned(b, segment, offsetof(StoredSegment, block), 32),
          .column = loadUnsigned(b, segment, offsetof(StoredSegment, column), 16),
          .terms = terms,
          .end = start + terms * sizeof(StoredTerm) + sizeof(StoredSegment)};
}

pruned::Term pruned::loadTerm(KernelBuilder &b, Address weight, const Index &segmentStart,
                              const Index &number) {
  Address term = b.advance(b.advance(weight, segmentStart),
                           number * sizeof(StoredTerm) + sizeof(StoredSegment));
  return {.row = loadUnsigned(b, term, offsetof(StoredTerm, row), 16) * rowUnit,
          .weight = load(b, b.advance(term, offsetof(StoredTerm, weight)), b.getF32Type())};
}

} // namespace mlc
