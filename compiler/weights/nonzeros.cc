#include "compiler/weights/nonzeros.h"

#include "compiler/target/machine.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace mlc {

static uint32_t bitsAt(const char *bytes, int64_t index) {
  return llvm::support::endian::read32le(bytes + index * floatBytes);
}

static bool isZero(uint32_t bits) { return bits << 1 == 0; }

bool mayBePruned(llvm::ArrayRef<char> bytes) {
  constexpr int samples = 64;
  // Multiples of the golden ratio spread evenly, and fall in step with no pattern of zeros.
  constexpr double spacing = 0.6180339887498949;
  int64_t elements = std::ssize(bytes) / floatBytes;
  int zeros = 0;
  for (int i = 0; i < samples && elements > 0; ++i) {
    double place = std::fmod(i * spacing, 1.0) * static_cast<double>(elements);
    zeros += isZero(bitsAt(bytes.data(), static_cast<int64_t>(place))) ? 1 : 0;
  }
  return zeros > samples / 3;
}

int64_t countNonzeros(llvm::ArrayRef<char> bytes) {
  int64_t count = 0;
  for (int64_t i = 0, end = std::ssize(bytes) / floatBytes; i < end; ++i)
    count += isZero(bitsAt(bytes.data(), i)) ? 0 : 1;
  return count;
}

int64_t countPaddedPoints(const Weight::Axes &axes, int64_t lanes) {
  int64_t inner = axes.back().size;
  return countPoints(axes) / inner * llvm::divideCeilSigned(inner, lanes) * lanes;
}

namespace {

// An axis of a weight, and how far one index along it moves a nonzero's place.
struct PlacedAxis : Weight::Axis {
  uint32_t depth = 0, column = 0;
};

// The innermost in memory first.
std::vector<PlacedAxis> placeAxes(const Weight &weight, int64_t lanes) {
  std::vector<PlacedAxis> placed;
  auto place = [&](const Weight::Axes &axes, uint32_t PlacedAxis::*coordinate) {
    uint32_t distance = 1;
    for (const Weight::Axis &axis : llvm::reverse(axes)) {
      placed.emplace_back(PlacedAxis{axis}).*coordinate = distance;
      distance *= &axis == &axes.back() ? llvm::alignTo(axis.size, lanes) : axis.size;
    }
  };
  place(weight.depth, &PlacedAxis::depth);
  place(weight.columns, &PlacedAxis::column);
  llvm::sort(placed, [](const PlacedAxis &x, const PlacedAxis &y) { return x.stride < y.stride; });
  return placed;
}

} // namespace

std::vector<Nonzero> findNonzeros(const Weight &weight, int64_t lanes) {
  std::vector<PlacedAxis> axes = placeAxes(weight, lanes);
  const PlacedAxis inner = axes.front();
  // Every element is written and only a nonzero is kept, since a branch could not be predicted.
  std::vector<Nonzero> found(weight.nonzeros + 1);
  Nonzero *next = found.data(), *const spare = &found.back();
  for (int64_t run = 0; run < std::ssize(weight.bytes) / floatBytes / inner.size; ++run) {
    uint32_t depth = 0, column = 0;
    int64_t rest = run;
    for (const PlacedAxis &axis : llvm::drop_begin(axes)) {
      depth += rest % axis.size * axis.depth;
      column += rest % axis.size * axis.column;
      rest /= axis.size;
    }
    const char *elements = weight.bytes.data() + run * inner.size * floatBytes;
    for (int64_t i = 0; i < inner.size; ++i, depth += inner.depth, column += inner.column) {
      uint32_t bits = bitsAt(elements, i);
      *next = {depth, column, bits};
      // A file that was rewritten since the count may have more.
      next = std::min(next + (isZero(bits) ? 0 : 1), spare);
    }
  }
  found.resize(next - found.data());
  return found;
}

} // namespace mlc
