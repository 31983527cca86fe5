// The loops around the register tiles: their order, the cache blocks, and each piece's share.
#ifndef MLC_COMPILER_KERNELS_GENERATE_TRAVERSAL_H
#define MLC_COMPILER_KERNELS_GENERATE_TRAVERSAL_H

#include "compiler/kernels/generate/nest.h"

namespace mlc {

// Computes one of `pieces` shares of a nest, which differ by at most one register tile. Returns a
// description of the plan.
std::string emitNest(KernelBuilder &b, const Nest &nest, const Index &piece = 0,
                     const Index &pieces = 1);

// What comes in the place of `number` of `range`. Every other turn of a loop around a kernel runs
// backwards, and so begins with the weights that are still cached.
inline Index alternate(KernelBuilder &b, const Index &turn, const Range &range,
                       const Index &number) {
  return b.select(b.less(0, turn % 2), range.begin + range.end - 1 - number, number);
}

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_TRAVERSAL_H
