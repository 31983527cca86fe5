#include "compiler/kernels/plan/tile_shape.h"

#include <algorithm>

namespace mlc {

int maxTileRows(const Machine &machine, int vectors, int reserved) {
  // Each row may need a general register for its address.
  constexpr int addressableRows = 8;
  int temporaries = (machine.hasFma ? 1 : 2) + reserved;
  return std::clamp((machine.registers - vectors - temporaries) / vectors, 1, addressableRows);
}

// Two FMAs and two loads issue a cycle, and an FMA takes four. Loads are never quite free, and a
// width of three divides few layers, which must agree on it when they are fused.
static double tileCycles(int64_t rows, int64_t vectors) {
  auto loads = static_cast<double>(rows + vectors);
  return std::max({static_cast<double>(rows * vectors) / 2, loads / 2, 4.0}) + loads / 10 +
         (vectors == 3 ? 0.3 : 0);
}

double productStepCycles(const Machine &machine, int64_t rows, int64_t columns, int vectors) {
  rows = std::max<int64_t>(rows, 1);
  int64_t most = maxTileRows(machine, vectors), tiles = (rows + most - 1) / most;
  auto panelCycles = [&](int64_t width) {
    int64_t taller = rows % tiles;
    return static_cast<double>(taller) * tileCycles(rows / tiles + 1, width) +
           static_cast<double>(tiles - taller) * tileCycles(rows / tiles, width);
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
    if (productStepCycles(machine, rows, columns, vectors) <
        productStepCycles(machine, rows, columns, best))
      best = vectors;
  }
  return best;
}

} // namespace mlc
