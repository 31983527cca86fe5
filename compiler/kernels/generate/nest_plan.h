// Decides how a nest is vectorised and tiled. Every nest runs as register tiles of some rows by
// some vectors of columns; the plan says which loops those are.
#ifndef MLC_COMPILER_KERNELS_GENERATE_NEST_PLAN_H
#define MLC_COMPILER_KERNELS_GENERATE_NEST_PLAN_H

#include "compiler/kernels/generate/nest.h"

namespace mlc {

struct NestPlan {
  enum Kind : uint8_t {
    // No reduction.
    Map,
    // A map that reads an input along the rows, and transposes square tiles of it.
    Transpose,
    // A map whose few rows take turns in the output.
    Interleave,
    // Broadcasts one operand along the columns and shares the other between the rows.
    Product,
    // Any other reduction with a result in each lane: depthwise convolutions, poolings.
    Stencil,
    // The columns are reduced too: lanes hold partial results, which are folded at the end.
    Fold,
  };

  std::string describe() const;

  Kind kind = Map;
  int lanes = 1;
  int tileRows = 1;
  int tileVectors = 1;
  // A single row takes several panels at once, as far apart as can be: the CPU's prefetchers draw
  // more from memory with a few long streams than with one, or with short ones.
  int streams = 1;
  Axis batch, rows, columns;
  // The reduction loops of a tile, outermost first.
  llvm::SmallVector<Axis> depth;
  // How often an iteration of the last of them adds terms.
  int unroll = 1;
  // The access of a product that has a vector of each row's terms loaded at once, if any.
  std::optional<unsigned> byLane;
  // The equal parts of the first of them that are taken through all rows of a block in turn, so
  // that a panel's part stays in the cache.
  int64_t depthBlocks = 1;
  // Where a long floating-point sum is settled (emit/sums.h): after each `length` indices of one of
  // the depth axes. A fold's tiles of columns count as the axis after the last.
  struct SumBlocks {
    size_t level;
    int64_t length;
  };
  std::optional<SumBlocks> sumBlocks;
  // For a product, the most rows that meet every panel before the next rows are touched.
  int64_t blockRows = 1;
};

// Whether a body has so many instructions that copies of it would only spill. It may be null.
bool isLong(mlir::Block *body);

NestPlan planNest(const Nest &nest, const Machine &machine);

// Tiles of one size, numbered from `first`, that start at `start` on their axis.
struct TileRun {
  Index first, count, start;
  int size;
  // The tiles may reach past the end of the axis.
  bool isPartial = false;
};

// An axis cut into tiles of few sizes, since each size is a copy of the tile's code.
struct Tiling {
  Index count() const { return runs.empty() ? 0 : runs.back().first + runs.back().count; }
  // Where a tile starts on the axis, or where the last ends.
  Index startOf(const Index &number) const;

  llvm::SmallVector<TileRun, 2> runs;
  // Where one copy of the code serves every size, the tiles have `size`, and the first `longer` of
  // them one more.
  struct Even {
    Index size, longer;
  };
  std::optional<Even> even;
};

Tiling tileRows(const Nest &nest, const NestPlan &plan);
Tiling tileColumns(const Nest &nest, const NestPlan &plan);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_NEST_PLAN_H
