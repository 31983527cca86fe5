#include "compiler/kernels/pack/pack.h"

#include "compiler/kernels/plan/winograd.h"
#include "compiler/threads/thread_pool.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace mlc {

static int64_t countPanels(const WeightView &weight, int64_t panel) {
  return llvm::divideCeilSigned(std::ssize(weight.columns), panel);
}

int64_t panelsBytes(const WeightView &weight, int64_t panel) {
  return std::ssize(weight.batch) * countPanels(weight, panel) * std::ssize(weight.depth) * panel *
         weight.elementBytes;
}

constexpr int64_t waveBytes = 32 << 20;

// In waves, so that a large weight is never resident beside all of its packed twin.
static void forEachTask(const WeightView &weight, int64_t tasks,
                        llvm::function_ref<void(size_t)> run) {
  int64_t waves = std::min(llvm::divideCeilSigned(panelsBytes(weight, 1), waveBytes), tasks);
  for (int64_t wave = 0; wave < waves; ++wave) {
    shareOut(tasks * wave / waves, tasks * (wave + 1) / waves, run);
    weight.release();
  }
}

// Works in blocks that use whole cache lines of the source, whichever way it is laid out.
template <size_t Bytes>
static void packPanelsOf(const WeightView &weight, int64_t panel, int64_t group, char *out) {
  constexpr int64_t blockDepth = 64, stripDepth = 16;
  int64_t depth = std::ssize(weight.depth), columns = std::ssize(weight.columns);
  int64_t panels = countPanels(weight, panel), blocks = llvm::divideCeilSigned(depth, blockDepth);
  bool isDepthInner =
      depth > 1 && (weight.depth[1] - weight.depth[0]) * Bytes <= std::max<size_t>(Bytes, 4);
  auto packStrip = [&](int64_t batch, int64_t number, int64_t first) {
    int64_t steps = std::min(stripDepth, depth - first);
    char *to = out + ((batch * panels + number) * depth + first) * panel * Bytes;
    const char *from = weight.data + weight.batch[batch] * Bytes;
    const int64_t *columnOffsets = &weight.columns[number * panel];
    int64_t width = std::min(panel, columns - number * panel);
    for (int64_t step = 0; step < steps; ++step) {
      const char *row = from + weight.depth[first + step] * Bytes;
      char *packed = to + (step / group * group * panel + step % group) * Bytes;
      for (int64_t column = 0, gap = group * Bytes; column < width; ++column)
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

void packPanels(const WeightView &weight, int64_t panel, int64_t group, char *out) {
  // A group that is one word of the source moves as one element.
  WeightView words{
      .data = weight.data, .elementBytes = weight.elementBytes * group, .release = weight.release};
  auto keepWords = [&](const std::vector<int64_t> &offsets, int64_t run,
                       std::vector<int64_t> &kept) {
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      if (i % run ? offsets[i] != offsets[i - 1] + 1 : offsets[i] % group != 0)
        return false;
      if (i % run == 0)
        kept.push_back(offsets[i] / group);
    }
    return true;
  };
  if (group > 1 && keepWords(weight.depth, group, words.depth) &&
      keepWords(weight.batch, 1, words.batch) && keepWords(weight.columns, 1, words.columns))
    return packPanels(words, panel, 1, out);

  constexpr std::array byLog2Bytes = {packPanelsOf<1>, packPanelsOf<2>, packPanelsOf<4>,
                                      packPanelsOf<8>};
  byLog2Bytes[llvm::Log2_64(weight.elementBytes)](weight, panel, group, out);
}

bool hasSmallPairs(std::span<const char> bytes, int64_t distance) {
  const auto *steps = reinterpret_cast<const int8_t *>(bytes.data());
  auto findLargest = [&](auto gap) {
    int16_t largest = 0;
    for (int64_t run = 0; run < std::ssize(bytes); run += 2 * gap)
      for (int64_t i = run; i < run + gap; ++i)
        largest = std::max(largest, static_cast<int16_t>(std::abs(steps[i] + steps[i + gap])));
    return largest;
  };
  // With a constant gap, neighbours are vectorised too.
  return (distance == 1 ? findLargest(std::integral_constant<int64_t, 1>())
                        : findLargest(distance)) <= 128;
}

bool fitsBf16(std::span<const char> bytes, const std::function<void()> &release) {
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

int64_t winogradBytes(const WeightView &weight, int64_t panel, int64_t m) {
  return panelsBytes(weight, panel) / 9 * (m + 2) * (m + 2);
}

void packWinograd(const WeightView &weight, int64_t panel, int64_t m, char *out) {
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
