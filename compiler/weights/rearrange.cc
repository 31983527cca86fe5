#include "compiler/weights/rearrange.h"

#include "compiler/threads/thread_pool.h"
#include "compiler/weights/winograd_matrices.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace mlc {

static int64_t countPanels(const WeightView &weight, int64_t panel) {
  return llvm::divideCeilSigned(std::ssize(weight.columns), panel);
}

static std::vector<int64_t> listOffsets(const Weight::Axes &axes) {
  std::vector<int64_t> offsets = {0};
  for (Weight::Axis axis : axes) {
    std::vector<int64_t> longer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < axis.size; ++i)
        longer.push_back(offset + i * axis.stride);
    offsets = std::move(longer);
  }
  return offsets;
}

WeightView WeightView::of(const Weight &weight) {
  return {weight.bytes.data(),       weight.elementBytes,         listOffsets(weight.batch),
          listOffsets(weight.depth), listOffsets(weight.columns), weight.release};
}

int64_t countPanelElements(const Weight &weight, int64_t panel) {
  return countPoints(weight.batch) * countPoints(weight.depth) *
         llvm::divideCeilSigned(countPoints(weight.columns), panel) * panel;
}

void shareOutInWaves(int64_t tasks, int64_t sourceBytes, const std::function<void()> &release,
                     llvm::function_ref<void(size_t)> run) {
  int64_t waves = std::min(llvm::divideCeilSigned(sourceBytes, waveBytes), tasks);
  for (int64_t wave = 0; wave < waves; ++wave) {
    shareOut(tasks * wave / waves, tasks * (wave + 1) / waves, run);
    release();
  }
}

static void forEachTask(const WeightView &weight, int64_t tasks,
                        llvm::function_ref<void(size_t)> run) {
  int64_t bytes = std::ssize(weight.batch) * std::ssize(weight.depth) * std::ssize(weight.columns) *
                  weight.elementBytes;
  shareOutInWaves(tasks, bytes, weight.release, run);
}

// Works in blocks that use whole cache lines of the source, whichever way it is laid out.
template <size_t Bytes>
static void copyElements(const WeightView &weight, int64_t panel, int64_t terms, char *out) {
  constexpr int64_t blockDepth = 64, stripDepth = 16;
  int64_t depth = std::ssize(weight.depth), columns = std::ssize(weight.columns);
  int64_t panels = countPanels(weight, panel), blocks = llvm::divideCeilSigned(depth, blockDepth);
  bool isDepthInner =
      depth > 1 && (weight.depth[1] - weight.depth[0]) * Bytes <= std::max<size_t>(Bytes, 4);
  bool areLinesWhole = terms == 1 && llvm::equal(weight.columns, llvm::seq(columns));
  auto packStrip = [&](int64_t batch, int64_t number, int64_t first) {
    int64_t count = std::min(stripDepth, depth - first);
    char *to = out + ((batch * panels + number) * depth + first) * panel * Bytes;
    const char *from = weight.data + weight.batch[batch] * Bytes;
    const int64_t *columnOffsets = &weight.columns[number * panel];
    int64_t width = std::min(panel, columns - number * panel);
    for (int64_t term = 0; term < count; ++term) {
      const char *row = from + weight.depth[first + term] * Bytes;
      if (areLinesWhole) {
        std::memcpy(to + term * panel * Bytes, row + *columnOffsets * Bytes, width * Bytes);
        continue;
      }
      char *packed = to + (term / terms * terms * panel + term % terms) * Bytes;
      for (int64_t column = 0, gap = terms * Bytes; column < width; ++column)
        std::memcpy(packed + column * gap, row + columnOffsets[column] * Bytes, Bytes);
    }
  };
  int64_t tasks = isDepthInner ? panels : blocks;
  forEachTask(weight, std::ssize(weight.batch) * tasks, [&](size_t task) {
    int64_t batch = static_cast<int64_t>(task) / tasks, own = static_cast<int64_t>(task) % tasks;
    int64_t begin = isDepthInner ? 0 : own * blockDepth;
    int64_t end = isDepthInner ? depth : std::min(begin + blockDepth, depth);
    for (int64_t first = begin; first < end; first += stripDepth)
      for (int64_t number = isDepthInner ? own : 0; number < (isDepthInner ? own + 1 : panels);
           ++number)
        packStrip(batch, number, first);
  });
}

void copyToPanels(const WeightView &weight, int64_t panel, int64_t terms, char *out) {
  // Terms that are one word of the source move as one element.
  WeightView words{
      .data = weight.data, .elementBytes = weight.elementBytes * terms, .release = weight.release};
  auto keepWords = [&](const std::vector<int64_t> &offsets, int64_t run,
                       std::vector<int64_t> &kept) {
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      if (i % run ? offsets[i] != offsets[i - 1] + 1 : offsets[i] % terms != 0)
        return false;
      if (i % run == 0)
        kept.push_back(offsets[i] / terms);
    }
    return true;
  };
  if (terms > 1 && keepWords(weight.depth, terms, words.depth) &&
      keepWords(weight.batch, 1, words.batch) && keepWords(weight.columns, 1, words.columns))
    return copyToPanels(words, panel, 1, out);

  constexpr std::array byLog2Bytes = {copyElements<1>, copyElements<2>, copyElements<4>,
                                      copyElements<8>};
  byLog2Bytes[llvm::Log2_64(weight.elementBytes)](weight, panel, terms, out);
}

void transformFilters(const WeightView &weight, int64_t panel, int64_t m, char *out) {
  WinogradMatrices::Matrix filter = WinogradMatrices(m).filter;
  int64_t n = m + 2, inputs = std::ssize(weight.depth);
  // Weighs three rows of `panel` numbers by one row of the filter's matrix.
  auto weigh = [&](int64_t point, const auto *rows, int64_t distance, auto *sum) {
    double x = filter[point][0], y = filter[point][1], z = filter[point][2];
    for (int64_t i = 0; i < panel; ++i)
      sum[i] = x * rows[i] + y * rows[distance + i] + z * rows[2 * distance + i];
  };
  forEachTask(weight, countPanels(weight, panel), [&](size_t task) {
    auto number = static_cast<int64_t>(task);
    int64_t width = std::min(panel, std::ssize(weight.columns) - number * panel);
    std::vector<float> taps(9 * panel);
    std::vector<double> half(3 * panel);
    float *packed = reinterpret_cast<float *>(out) + number * n * n * inputs * panel;
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t column = 0; column < width; ++column) {
        int64_t offset = weight.depth[input] + weight.columns[number * panel + column];
        for (int64_t tap = 0; tap < 9; ++tap)
          std::memcpy(&taps[tap * panel + column], weight.data + (offset + weight.batch[tap]) * 4,
                      4);
      }
      for (int64_t y = 0; y < n; ++y) {
        for (int64_t x = 0; x < 3; ++x)
          weigh(y, &taps[x * panel], 3 * panel, &half[x * panel]);
        for (int64_t x = 0; x < n; ++x)
          weigh(x, half.data(), panel, packed + ((y * n + x) * inputs + input) * panel);
      }
    }
  });
}

} // namespace mlc
