#include "compiler/plan/tile_shape.h"

#include <algorithm>

namespace mlc {

int maxTileRows(const Machine &machine, int vectors, int reserved) {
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
  auto loads = static_cast<double>(rows + vectors),
       multiplies = static_cast<double>(rows * vectors);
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

int chooseTileVectors(const Machine &machine, int64_t rows, int64_t columns) {
  int best = 1;
  for (int vectors : {2, 3, 4, 8}) {
    // A wide tile of few rows would read its panel too often.
    if (maxTileRows(machine, vectors) < std::min<int64_t>(rows, 4))
      continue;
    if (cyclesPerTerm(machine, rows, columns, vectors) <
        cyclesPerTerm(machine, rows, columns, best))
      best = vectors;
  }
  return best;
}

bool prefersFold(const Machine &machine, int64_t columns, int64_t innermostDepth) {
  return columns < machine.lanes / 2 && innermostDepth >= int64_t{2} * machine.lanes;
}

} // namespace mlc
