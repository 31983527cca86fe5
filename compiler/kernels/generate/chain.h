// Runs several links band by band, so that what passes between them stays in the cache.
#ifndef MLC_COMPILER_KERNELS_GENERATE_CHAIN_H
#define MLC_COMPILER_KERNELS_GENERATE_CHAIN_H

#include "compiler/kernels/generate/kernel.h"

namespace mlc {

Index measureChainScratch(Kernel &kernel);

// Returns a description of the plan.
std::string emitChain(Kernel &kernel, const Piece &piece);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_CHAIN_H
