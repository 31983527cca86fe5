// The kernel that writes an activation as kernels/activation_blocks.h lays it out.
#ifndef MLC_COMPILER_KERNELS_GENERATE_PACK_ACTIVATION_H
#define MLC_COMPILER_KERNELS_GENERATE_PACK_ACTIVATION_H

#include "compiler/kernels/launch/dispatch.h"

namespace mlc {

// It takes a function with no body and a Plan. The launch has rows whose last axis is the depth,
// and their bytes.
const KernelGenerator &getActivationBlocksGenerator();

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_PACK_ACTIVATION_H
