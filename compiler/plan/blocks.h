// Which products have a weight in blocks, and in what numbers.
#ifndef MLC_COMPILER_PLAN_BLOCKS_H
#define MLC_COMPILER_PLAN_BLOCKS_H

#include "compiler/options.h"
#include "compiler/plan/plan.h"

namespace mlc {

// Nothing unless the model has quantised the weight so, or the precision asks for it. A decoder's
// activations have outliers, so in int8 it gets blocks where other models get a scale for each row.
std::optional<Plan> planBlocks(const MatrixProduct &layer, const Rows &rows, bool isDecoder,
                               const Machine &machine, const CompileOptions &options);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_BLOCKS_H
