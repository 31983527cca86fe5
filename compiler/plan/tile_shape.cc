#include "compiler/plan/tile_shape.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cmath>

namespace mlc {

int maxTileRows(const Machine &machine, int vectors, int reserved) {
  // Each row keeps a vector of its terms, and LLVM loads the next term's vectors early.
  if (machine.multipliesByLane)
    return std::clamp((machine.registers - vectors - std::min(vectors, 3) - reserved) /
                          (vectors + 1),
                      1, machine.addressRegisters);
  // One holds the broadcast element of a row, and without FMA another the product.
  int temporaries = (machine.hasFma ? 1 : 2) + reserved;
  return std::clamp((machine.registers - vectors - temporaries) / vectors, 1,
                    machine.addressRegisters);
}

// One term of one tile is bound by its multiplications, by its loads, or by the latency of the
// sums.
static double tileCycles(const Machine &machine, int64_t rows, int64_t vectors) {
  // Both break ties. Loads are never quite free. A width of three divides few layers, which must
  // agree on it when they are fused.
  constexpr double cyclesPerHiddenLoad = 0.1, oddWidthPenalty = 0.3;
  double loads = static_cast<double>(rows) / (machine.multipliesByLane ? machine.lanes : 1) +
                 static_cast<double>(vectors);
  auto multiplies = static_cast<double>(rows * vectors);
  double bound = std::max({multiplies / machine.multipliesPerCycle, loads / machine.loadsPerCycle,
                           static_cast<double>(machine.multiplyLatency)});
  return bound + loads * cyclesPerHiddenLoad + (vectors == 3 ? oddWidthPenalty : 0);
}

double cyclesPerTerm(const Machine &machine, int64_t rows, int64_t columns, int vectors) {
  rows = std::max<int64_t>(rows, 1);
  int64_t most = maxTileRows(machine, vectors), tiles = (rows + most - 1) / most;
  auto panelCycles = [&](int64_t width) {
    int64_t taller = rows % tiles;
    return static_cast<double>(taller) * tileCycles(machine, rows / tiles + 1, width) +
           static_cast<double>(tiles - taller) * tileCycles(machine, rows / tiles, width);
  };
  int64_t allVectors = (columns + machine.lanes - 1) / machine.lanes;
  int64_t panels = allVectors / vectors, rest = allVectors % vectors;
  return static_cast<double>(panels) * panelCycles(vectors) + (rest ? panelCycles(rest) : 0);
}

int64_t countRowsOfPiece(const Machine &machine, int64_t rows, int64_t columns) {
  double side = std::sqrt(static_cast<double>(rows) * static_cast<double>(columns) / machine.cores);
  return std::min(static_cast<int64_t>(side) + 1, rows);
}

double cyclesPerTermOnCore(const Machine &machine, int64_t rows, int64_t columns, int vectors) {
  using llvm::divideCeilSigned;
  if (!machine.isWide())
    return cyclesPerTerm(machine, rows, columns, vectors) / machine.cores;
  rows = std::max<int64_t>(rows, 1);
  int64_t rowTiles = divideCeilSigned(rows, maxTileRows(machine, vectors));
  int64_t height = divideCeilSigned(rows, rowTiles), width = int64_t{vectors} * machine.lanes;
  // The busiest of many cores has whole tiles, and waits for its rows and its first panel. The
  // other panels arrive while it works.
  double tiles = std::ceil(static_cast<double>(rowTiles) *
                           static_cast<double>(divideCeilSigned(columns, width)) / machine.cores);
  double ownRows = std::min(tiles * static_cast<double>(height),
                            static_cast<double>(countRowsOfPiece(machine, rows, columns)));
  return tiles * tileCycles(machine, height, vectors) +
         (ownRows + static_cast<double>(width)) * floatBytes / machine.sharedBytesPerCycle;
}

int chooseTileVectors(const Machine &machine, int64_t rows, int64_t columns) {
  auto cyclesWith = [&](int vectors) {
    return cyclesPerTermOnCore(machine, rows, columns, vectors);
  };
  int best = 1;
  for (int vectors : {2, 3, 4, 8}) {
    // A wide tile of few rows would read its panel too often.
    if (maxTileRows(machine, vectors) < std::min<int64_t>(rows, 4))
      continue;
    if (cyclesWith(vectors) < cyclesWith(best))
      best = vectors;
  }
  return best;
}

bool prefersFold(const Machine &machine, int64_t columns, int64_t innermostDepth) {
  return columns < machine.lanes / 2 && innermostDepth >= int64_t{2} * machine.lanes;
}

} // namespace mlc
