// Which products are crossed, and in what tiles and blocks.
#ifndef MLC_COMPILER_PLAN_CROSSED_H
#define MLC_COMPILER_PLAN_CROSSED_H

#include "compiler/plan/plan.h"

namespace mlc {

// Its loads just keep up. Ten rows are no faster, nor are six of three vectors.
constexpr int crossedVectors = 2, crossedRows = 8;

// Whether it is a plain product in f32 of an activation in memory and one matrix.
bool canCross(const MatrixProduct &layer);

// Whether that is faster, and the weight's numbers allow it. It reads all of them.
bool isWorthCrossing(const MatrixProduct &layer, const Rows &rows, const Machine &machine);

// The most rows that are prepared at once, and then meet every panel. A multiple of the tile's.
int64_t maxCrossedBlock(const Machine &machine, const CrossedLayout &layout);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_CROSSED_H
