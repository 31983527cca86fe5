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

int64_t chooseWinogradTile(const Machine &machine, const ConvolutionSize &size) {
  // Of arithmetic and of streaming the weights, this share of the shorter is not hidden by the
  // longer.
  constexpr double unhidden = 0.25;
  constexpr double cyclesPerTransformedVector = 4;
  auto cycles = [&](int64_t points, int64_t rows) {
    int vectors = chooseTileVectors(machine, rows, size.outputs);
    auto terms = static_cast<double>(points * size.inputs);
    double compute = terms * cyclesPerTerm(machine, rows, size.outputs, vectors);
    double memory =
        terms * static_cast<double>(size.outputs * floatBytes) / machine.memoryBytesPerCycle;
    return std::max(compute, memory) + std::min(compute, memory) * unhidden;
  };
  int64_t best = 0;
  double least = cycles(filterEdge * filterEdge, size.pixels());
  for (int64_t m : {2, 3, 4}) {
    int64_t points = (m + 2) * (m + 2);
    // An input's transform costs about twice an output's.
    int64_t transformed = size.tiles(m) * points * (2 * size.inputs + size.outputs) / machine.lanes;
    double total = cycles(points, size.tiles(m)) +
                   cyclesPerTransformedVector * static_cast<double>(transformed);
    if (total < least) {
      least = total;
      best = m;
    }
  }
  return best;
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
