// The one template that every dense kernel comes from: a tile of accumulators in registers, the
// micro-kernel that sums into them, and the epilogue before the store.
#ifndef MLC_COMPILER_KERNELS_GENERATE_TILE_H
#define MLC_COMPILER_KERNELS_GENERATE_TILE_H

#include "compiler/kernels/generate/nest_plan.h"

namespace mlc {

struct Tile {
  // Positions on the plan's axes.
  Index batch, row, column;
  int rows = 1;
  int vectors = 1;
  // The columns that lie between two of the tile's panels, and belong to other tiles.
  Index panelGap;
  // Rows past the end repeat the last row; columns past the end are masked.
  bool rowsArePartial = false;
  bool columnsArePartial = false;

  // Which of the plan's depth blocks to do, and where accumulators wait between them.
  Index depthBlock;
  Address partials;
  // Where the totals of settled sums wait too, if there are depth blocks.
  Address totals;

  // For a crossed product: the first of its rows, and how many it has, of at most `rows`.
  Address preparedRows;
  Index height;

  // Each iteration of the innermost loop prefetches `prefetches` addresses, `prefetchStride` apart.
  Address prefetchStart;
  Index prefetchStride;
  int prefetches = 0;
};

// `starts` holds each access's address at the tile's batch.
void emitTile(KernelBuilder &b, const Nest &nest, const NestPlan &plan,
              llvm::ArrayRef<Address> starts, const Tile &tile);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_TILE_H
