// The generator of dense kernels: one link, a chain of them, or a Winograd convolution.
#ifndef MLC_COMPILER_KERNELS_GENERATE_DENSE_H
#define MLC_COMPILER_KERNELS_GENERATE_DENSE_H

#include "compiler/kernels/launch/dispatch.h"

namespace mlc {

// It takes every launch, so it comes after any other.
const KernelGenerator &getDenseGenerator();

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_DENSE_H
