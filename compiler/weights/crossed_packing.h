// Brings an f32 weight to numbers of about 1, as a crossed product needs them.
#ifndef MLC_COMPILER_WEIGHTS_CROSSED_PACKING_H
#define MLC_COMPILER_WEIGHTS_CROSSED_PACKING_H

#include "compiler/weights/crossed_layout.h"
#include "compiler/weights/weight.h"

namespace mlc {

// Whether a scale for each term and one for each column make nearly all of its numbers alike in
// size. A crossed product errs as if they were, so a weight with many zeros could let a large input
// spoil results that it has no part in.
bool isEvenEnoughToCross(const Weight &weight);

void packCrossed(const Weight &weight, const CrossedLayout &layout, char *out);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_CROSSED_PACKING_H
