#include "compiler/plan/winograd.h"

#include "compiler/plan/tile_shape.h"
#include "compiler/support/loop_sizes.h"

using namespace mlir;

namespace mlc {

constexpr int64_t filterEdge = 3;

std::optional<ConvolutionSize> matchWinograd(const MatrixProduct &layer, const Machine &machine) {
  Loops result = getLoops(layer.resultMap()), depth = layer.depth();
  if (!layer.isPlain() || !layer.sumType().isF32() || !layer.startsAtZero() || result.size() < 3 ||
      depth.size() != 3 || !layer.left.isInMemory())
    return std::nullopt;

  // result[images, y, x, f] += input[images, y + i, x + j, c] * filter[f, i, j, c in any order]
  ArrayRef<unsigned> images = ArrayRef(result).drop_back(3);
  unsigned y = result[images.size()], x = result[images.size() + 1], f = result.back();
  unsigned i = depth[0], j = depth[1], c = depth[2];
  auto index = [&](unsigned loop) { return getAffineDimExpr(loop, layer.op.getContext()); };
  SmallVector<AffineExpr> expected = llvm::map_to_vector(images, index);
  expected.append({index(y) + index(i), index(x) + index(j), index(c)});
  auto isSame = [&](AffineExpr one, AffineExpr other) {
    return simplifyAffineExpr(one - other, layer.op.getNumLoops(), 0) == 0;
  };
  SmallVector<int64_t> sizes = getStaticLoopSizes(layer.op);
  if (!llvm::equal(layer.left.map().getResults(), expected, isSame) ||
      !isPermutationOf(getLoops(layer.right.map()), f, depth) || sizes[i] != filterEdge ||
      sizes[j] != filterEdge || sizes[c] % machine.lanes != 0 || sizes[f] == 1 ||
      prefersFold(machine, sizes[f], sizes[c]))
    return std::nullopt;

  // An open map is taken to shrink as its channels grow, as a ResNet's does from 56x56x64 to
  // 7x7x512.
  int64_t edge = std::clamp<int64_t>(4096 / sizes[c], 7, 64);
  auto orEdge = [&](int64_t size) { return ShapedType::isDynamic(size) ? edge : size; };
  int64_t count = nominalCount(
      llvm::map_to_vector(images, [&](unsigned loop) { return batchOrUsual(sizes[loop]); }));
  return ConvolutionSize{count, orEdge(sizes[y]), orEdge(sizes[x]), sizes[c], sizes[f]};
}

// To transform one tile's inputs, and its sums for so many output channels.
static double transformCycles(const Machine &machine, int64_t m, int64_t inputs, int64_t outputs) {
  constexpr double cyclesPerVector = 4;
  // An input's transform costs about twice an output's.
  return cyclesPerVector * static_cast<double>((m + 2) * (m + 2) * (2 * inputs + outputs)) /
         machine.lanes;
}

// The busiest core of a wide machine has some panels of one block of tiles, and transforms that
// block whoever else does. The kernel may make more blocks than these, to fit the cache or to
// repeat less, so this is an estimate.
static double cyclesOnOneOfMany(const Machine &machine, const ConvolutionSize &size, int64_t m,
                                int vectors) {
  using llvm::divideCeilSigned;
  int64_t width = int64_t{vectors} * machine.lanes, panels = divideCeilSigned(size.outputs, width);
  int64_t tiles = std::max<int64_t>(size.tiles(m), 1);
  int64_t blocks =
      std::clamp<int64_t>(machine.cores / panels, 1, divideCeilSigned(tiles, winogradTileRows));
  int64_t rows = divideCeilSigned(tiles, blocks);
  int64_t columns = divideCeilSigned(blocks * panels, machine.cores) * width;
  // So few rows hide little of the time that the weights take to arrive, and nothing has fetched
  // them. Measured on a Zen 5.
  constexpr double coldBytesPerCycle = 8;
  double perTerm = cyclesPerTerm(machine, rows, columns, vectors) +
                   static_cast<double>(columns * floatBytes) / coldBytesPerCycle;
  return perTerm * static_cast<double>((m + 2) * (m + 2) * size.inputs) +
         static_cast<double>(rows) * transformCycles(machine, m, size.inputs, columns);
}

int chooseWinogradVectors(const Machine &machine, const ConvolutionSize &size, int64_t m) {
  if (!machine.isWide())
    return chooseTileVectors(machine, size.tiles(m), size.outputs);
  return std::ranges::min(
      {1, 2, 4}, {}, [&](int vectors) { return cyclesOnOneOfMany(machine, size, m, vectors); });
}

// Of a product with so many terms for each input channel.
static double productCycles(const Machine &machine, const ConvolutionSize &size, int64_t points,
                            int64_t rows) {
  // Of arithmetic and of streaming the weights, this share of the shorter is not hidden by the
  // longer.
  constexpr double unhidden = 0.25;
  int vectors = chooseTileVectors(machine, rows, size.outputs);
  auto terms = static_cast<double>(points * size.inputs);
  double compute = terms * cyclesPerTermOnCore(machine, rows, size.outputs, vectors);
  double memory = terms * static_cast<double>(size.outputs * floatBytes) /
                  machine.memoryBytesPerCycle / machine.cores;
  return std::max(compute, memory) + std::min(compute, memory) * unhidden;
}

int64_t chooseWinogradTile(const Machine &machine, const ConvolutionSize &size) {
  return std::ranges::min({0, 2, 3, 4}, {}, [&](int64_t m) {
    if (m == 0)
      return productCycles(machine, size, filterEdge * filterEdge, size.pixels());
    if (machine.isWide())
      return cyclesOnOneOfMany(machine, size, m, chooseWinogradVectors(machine, size, m));
    return productCycles(machine, size, (m + 2) * (m + 2), size.tiles(m)) +
           static_cast<double>(size.tiles(m)) *
               transformCycles(machine, m, size.inputs, size.outputs) / machine.cores;
  });
}

int64_t maxWinogradBlock(const Machine &machine, int64_t m, int64_t inputs, int64_t outputs) {
  int64_t tileBytes = (m + 2) * (m + 2) * inputs * floatBytes, weightBytes = tileBytes * outputs;
  // The transformed inputs share the cache with a panel of weights and with its products.
  int64_t fitting = machine.l2 / 3 / tileBytes / winogradTileRows;
  // Each block reads all the weights, so it needs some register tiles to pay for that, and more
  // once the weights come from far beyond the cache.
  int64_t least = weightBytes > 4 * machine.l2 ? 9 : 4, most = 16;
  return std::clamp(fitting, least, most) * winogradTileRows;
}

} // namespace mlc
