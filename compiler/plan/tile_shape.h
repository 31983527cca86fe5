// Chooses the register tile of a matrix product.
#ifndef MLC_COMPILER_PLAN_TILE_SHAPE_H
#define MLC_COMPILER_PLAN_TILE_SHAPE_H

#include "compiler/target/machine.h"

namespace mlc {

// A single row's tile spans several panels of this many vectors; see NestPlan::streams.
constexpr int singleRowVectors = 2;

// The most rows whose accumulators fit the registers beside `vectors` vectors of the right operand,
// and `reserved` others.
int maxTileRows(const Machine &machine, int vectors, int reserved = 0);

// The cycles that one term of the sums takes over all of a `rows` x `columns` result.
double cyclesPerTerm(const Machine &machine, int64_t rows, int64_t columns, int vectors);

// Those of the core that takes longest, when all share the result.
double cyclesPerTermOnCore(const Machine &machine, int64_t rows, int64_t columns, int vectors);

// The tile width, in vectors, with which that core takes the fewest.
int chooseTileVectors(const Machine &machine, int64_t rows, int64_t columns);

// With very few columns, vectors are better spent along a long innermost loop of the depth.
bool prefersFold(const Machine &machine, int64_t columns, int64_t innermostDepth);

// On a wide machine, a core reads least of both factors if its part of the result is a square.
int64_t countRowsOfPiece(const Machine &machine, int64_t rows, int64_t columns);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_TILE_SHAPE_H
