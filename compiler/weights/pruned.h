// The nonzeros of an f32 weight that is mostly zeros, and how a kernel reads them.
//
// The kernel vectorises over the activation's rows. It transposes a tile of them, so that a nonzero
// weight at (k, n) adds a multiple of the tile's row k to the sums of column n. The columns are cut
// into panels, and the depth into blocks whose part of the tile stays in cache. A segment is one
// column's nonzeros within one block.
#ifndef MLC_COMPILER_WEIGHTS_PRUNED_H
#define MLC_COMPILER_WEIGHTS_PRUNED_H

#include "compiler/weights/format.h"

namespace mlc::pruned {

// What the stored offsets can reach.
constexpr int64_t maxPanel = 256;
constexpr int64_t maxBlockBytes = int64_t{8} << 16;
constexpr int64_t maxDepth = 1 << 22;

// A segment's `start`, and its `end` where the next one starts, are in bytes from the weight's.
struct Panel {
  Index start, segments;
};
struct Segment {
  // Where its block starts in the transposed tile, in bytes.
  Index block;
  // Within the panel.
  Index column;
  Index terms;
  Index end;
};
struct Term {
  // Where its row of the transposed tile lies, in bytes from the block.
  Index row;
  mlir::Value weight;
};

Panel loadPanel(KernelBuilder &b, Address weight, const Index &number);
Segment loadSegment(KernelBuilder &b, Address weight, const Index &start);
Term loadTerm(KernelBuilder &b, Address weight, const Index &segmentStart, const Index &number);

} // namespace mlc::pruned

#endif // MLC_COMPILER_WEIGHTS_PRUNED_H
