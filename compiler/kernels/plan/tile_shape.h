// Chooses the register tile of a matrix product.
#ifndef MLC_COMPILER_KERNELS_PLAN_TILE_SHAPE_H
#define MLC_COMPILER_KERNELS_PLAN_TILE_SHAPE_H

#include "compiler/kernels/plan/machine.h"

namespace mlc {

// The most rows whose accumulators fit the registers beside `vectors` vectors of the right operand,
// and `reserved` others.
int maxTileRows(const Machine &machine, int vectors, int reserved = 0);

// The cycles that one step of the reduction takes over all of a `rows` x `columns` result.
double productStepCycles(const Machine &machine, int64_t rows, int64_t columns, int vectors);

// The tile width, in vectors, that takes the fewest.
int chooseTileVectors(const Machine &machine, int64_t rows, int64_t columns);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PLAN_TILE_SHAPE_H
