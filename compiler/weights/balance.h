// Some terms of a weight are far larger than others, in all of its columns, and would set the scale
// of their blocks. A balanced weight has each term divided by a factor, which its activation's term
// is multiplied by.
#ifndef MLC_COMPILER_WEIGHTS_BALANCE_H
#define MLC_COMPILER_WEIGHTS_BALANCE_H

#include "compiler/weights/rearrange.h"

namespace mlc {

// The factors, which leave the weight's numbers near 1. All are 0 if the weight is, and none is
// finite if one of its numbers is not.
std::vector<float> findBalance(const WeightView &weight, NumberKind kind);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_BALANCE_H
