#include "compiler/weights/crossed_packing.h"

#include "compiler/threads/thread_pool.h"
#include "compiler/weights/rearrange.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <cstring>
#include <random>

namespace mlc {
namespace {

constexpr float leastScale = 0x1p-126F, greatestScale = 0x1p20F;

// The power of two that is nearest to the root mean square of normally distributed numbers, from
// the mean of their sizes. Only zeros get 0, and only finite numbers a finite one.
float chooseScale(float sizes, int64_t count) {
  return sizes == 0 ? 0
                    : std::max(std::exp2(std::round(std::log2(1.25F * sizes / count))), leastScale);
}

float invert(float scale) { return scale == 0 ? 0 : 1 / scale; }

bool allStridesReach(const Weight::Axes &axes, int64_t least) {
  return llvm::all_of(axes,
                      [&](Weight::Axis axis) { return axis.size == 1 || axis.stride >= least; });
}

// Of scaled numbers. Where those are normally distributed, 1.2% are small and 0.02% are tiny.
struct Counts {
  static constexpr float smallLimit = 0x1p-6F, tinyLimit = 0x1p-12F;

  void operator+=(Counts more) {
    small += more.small;
    tiny += more.tiny;
  }
  bool areFewAmong(int64_t numbers) const {
    constexpr int64_t byChance = 2;
    return small <= numbers / 4 + byChance && tiny <= numbers / 64 + byChance;
  }

  int32_t small = 0, tiny = 0;
};

// A weight as it lies in memory: lines that are its terms or its columns, with the others along
// each line. Lines and places along them each get a scale.
class Evener {
public:
  static bool suits(const Weight &weight) {
    return allStridesReach(weight.depth, countPoints(weight.columns)) ||
           allStridesReach(weight.columns, countPoints(weight.depth));
  }

  explicit Evener(const Weight &weight)
      : bytes(weight.bytes),
        linesAreTerms(allStridesReach(weight.depth, countPoints(weight.columns))),
        lines(countPoints(linesAreTerms ? weight.depth : weight.columns)),
        length(countPoints(linesAreTerms ? weight.columns : weight.depth)), lineScales(lines),
        placeScales(length) {
    findScales();
  }

  // By their offsets in the weight.
  float scaleOfTerm(int64_t offset) const { return scaleAt(offset, linesAreTerms); }
  float scaleOfColumn(int64_t offset) const { return scaleAt(offset, !linesAreTerms); }

  bool isEven() const {
    return areModerate(lineScales) && areModerate(placeScales) && fewAreSmall();
  }

private:
  static bool areModerate(llvm::ArrayRef<float> scales) {
    return llvm::all_of(scales, [](float scale) { return scale <= greatestScale; });
  }

  // In each line, and at each place.
  bool fewAreSmall() const {
    std::vector<Counts> atPlaces(length);
    for (int64_t line = 0; line < lines; ++line) {
      if (lineScales[line] <= leastScale)
        continue;
      Counts inLine;
      float inverse = invert(lineScales[line]);
      for (int64_t place = 0, count = length; place < count; ++place) {
        float size = sizeAt(line * count + place) * inverse;
        Counts own{size < Counts::smallLimit * placeScales[place],
                   size < Counts::tinyLimit * placeScales[place]};
        inLine += own;
        atPlaces[place] += own;
      }
      if (!inLine.areFewAmong(length))
        return false;
    }
    return llvm::all_of(atPlaces, [&](Counts atPlace) { return atPlace.areFewAmong(lines); });
  }

  float sizeAt(int64_t offset) const {
    float number = 0;
    std::memcpy(&number, bytes.data() + offset * floatBytes, floatBytes);
    return std::abs(number);
  }

  float scaleAt(int64_t offset, bool isLine) const {
    return isLine ? lineScales[offset / length] : placeScales[offset];
  }

  void findScales() {
#pragma clang fp reassociate(on)
    std::vector<float> placeSizes(length);
    for (int64_t line = 0; line < lines; ++line) {
      float sizes = 0;
      for (int64_t place = 0; place < length; ++place)
        sizes += sizeAt(line * length + place);
      lineScales[line] = chooseScale(sizes, length);
      float inverse = invert(lineScales[line]);
      for (int64_t place = 0; place < length; ++place)
        placeSizes[place] += sizeAt(line * length + place) * inverse;
    }
    int64_t filledLines = lines - llvm::count(lineScales, 0);
    for (auto [scale, sizes] : llvm::zip_equal(placeScales, placeSizes))
      scale = chooseScale(sizes, filledLines);
  }

  llvm::ArrayRef<char> bytes;
  bool linesAreTerms;
  int64_t lines, length;
  std::vector<float> lineScales, placeScales;
};

struct Scales {
  // They multiply the activation's terms. None is above 1 in size, so that none overflows.
  std::vector<float> factors;
  std::vector<float> columns;
};

Scales chooseScales(const Weight &weight, const WeightView &view) {
  Evener evener(weight);
  Scales scales;
  for (int64_t offset : view.depth)
    scales.factors.push_back(evener.scaleOfTerm(offset));
  for (int64_t offset : view.columns)
    scales.columns.push_back(evener.scaleOfColumn(offset));
  float greatest = *llvm::max_element(scales.factors);
  // Signs at random keep the unwanted products from adding up where terms are alike, as after ReLU.
  std::mt19937 random; // NOLINT(*-random-generator-seed, cert-msc*): the same in each compilation
  for (float &factor : scales.factors)
    if (factor != 0)
      factor = std::max(factor / greatest, leastScale) * (random() % 2 ? 1.0F : -1.0F);
  for (float &scale : scales.columns)
    if (scale != 0)
      scale = std::max(scale * greatest, leastScale);
  return scales;
}

// Scales a panel's terms in place, and fills in the lines before them.
void finishPanel(const CrossedLayout &layout, llvm::ArrayRef<float> termInverses,
                 llvm::ArrayRef<float> columnScales, float *panel) {
  int64_t width = layout.panel;
  std::vector<float> inverses(width);
  llvm::transform(columnScales, inverses.begin(), invert);
  std::vector<double> excess(width);
  float *line = panel + CrossedLayout::FirstTerm * width;
  for (auto [term, ofTerm] : llvm::enumerate(termInverses)) {
    for (int64_t column = 0; column < width; ++column)
      line[column] = line[column] * inverses[column] * ofTerm;
    if (term % CrossedLayout::termsPerStep == 1)
      for (int64_t column = 0; column < width; ++column)
        excess[column] += double{line[column - width]} * line[column];
    line += width;
  }
  for (int64_t column = 0; column < width; ++column)
    panel[CrossedLayout::Starts * width + column] = static_cast<float>(-excess[column]);
  llvm::copy(columnScales, panel + CrossedLayout::Scales * width);
}

} // namespace

bool isEvenEnoughToCross(const Weight &weight) {
  return Evener::suits(weight) && Evener(weight).isEven();
}

void packCrossed(const Weight &weight, const CrossedLayout &layout, char *out) {
  WeightView view = WeightView::of(weight);
  Scales scales = chooseScales(weight, view);
  llvm::copy(scales.factors, reinterpret_cast<float *>(out));
  std::vector<float> termInverses(CrossedLayout::termsPerStep * layout.steps());
  llvm::transform(scales.factors, termInverses.begin(), invert);

  // Any terms will do for the first lines, and for those that fill up the last step.
  std::vector<int64_t> terms = view.depth;
  terms.resize(termInverses.size());
  view.depth.resize(CrossedLayout::FirstTerm);
  llvm::append_range(view.depth, terms);
  char *panels = out + layout.factorBytes();
  copyToPanels(view, layout.panel, 1, panels);
  shareOut(0, llvm::divideCeil(scales.columns.size(), layout.panel), [&](size_t number) {
    finishPanel(
        layout, termInverses,
        llvm::ArrayRef(scales.columns).drop_front(number * layout.panel).take_front(layout.panel),
        reinterpret_cast<float *>(panels + number * layout.panelBytes()));
  });
}

} // namespace mlc
