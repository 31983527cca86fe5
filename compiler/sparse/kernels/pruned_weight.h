// Decides whether a weight with many zeros is worth a sparse kernel, and packs it for one.
//
// The kernel vectorises over the activation's rows. It transposes a tile of them, so that a nonzero
// weight at (k, n) adds a multiple of the tile's row k to the sums of column n. The columns are cut
// into panels, and the depth into blocks whose part of the tile stays in cache.
#ifndef MLC_COMPILER_SPARSE_KERNELS_PRUNED_WEIGHT_H
#define MLC_COMPILER_SPARSE_KERNELS_PRUNED_WEIGHT_H

#include "compiler/kernels/plan/machine.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace mlc::sparse {

// One axis of a row-major f32 weight. Its `step` in the depth or among the columns counts the
// innermost axis of each as a whole number of vectors.
struct WeightAxis {
  int64_t size;
  int64_t step;
  bool isDepth;
};

struct PrunedProblem {
  llvm::ArrayRef<char> bytes;
  std::vector<WeightAxis> axes;
  // With that padding.
  int64_t depth = 0;
  int64_t columns = 0;
  // Of the activation, if they are known.
  std::optional<int64_t> rows;
  // Whether vectors of the activation's depth and the result's columns lie side by side.
  bool isInputContiguous = true;
  bool isOutputContiguous = true;
  // How much faster than in f32 the dense kernel would run.
  int denseSpeedup = 1;
};

struct PrunedPlan {
  int64_t vectors; // Of rows in a tile.
  int64_t blockDepth;
  int64_t panelColumns; // A whole number of vectors.
  // With fewer rows than this, which is known only during a call, the dense kernel is faster.
  int64_t leastRows = 0;
};

// A tile with fewer rows runs the narrowest of these that holds them.
std::vector<int64_t> getTileWidths(int64_t vectors, std::optional<int64_t> rows, int lanes);

// The packed bytes start with two int64 for each panel: where its segments start, and how many they
// are. A segment is one column's nonzeros within one block: a Segment, then as many Terms.
#pragma pack(push, 2)
struct Segment {
  uint32_t block;  // Where the block starts in the tile, in bytes.
  uint16_t column; // Within the panel.
  uint16_t terms;
};
struct Term {
  uint16_t row; // Where it lies in the block, in units of termUnit bytes.
  float weight;
};
#pragma pack(pop)
constexpr int64_t termUnit = 8;

struct PrunedWeight {
  PrunedPlan plan;
  int64_t nonzeros;
  std::vector<char> bytes;
};

// Looks at a few dozen elements. False for a dense weight, and almost never for a pruned one.
bool mayBePruned(llvm::ArrayRef<char> bytes);

// Nothing unless the sparse kernel would clearly be the faster one.
std::optional<PrunedPlan> planPruned(const PrunedProblem &problem, int64_t nonzeros,
                                     const Machine &machine);
std::optional<PrunedWeight> packPruned(const PrunedProblem &problem, const Machine &machine);

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_PRUNED_WEIGHT_H
