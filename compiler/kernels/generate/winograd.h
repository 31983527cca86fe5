// A 3x3 convolution as Winograd's transforms around the register tile's products.
#ifndef MLC_COMPILER_KERNELS_GENERATE_WINOGRAD_H
#define MLC_COMPILER_KERNELS_GENERATE_WINOGRAD_H

#include "compiler/kernels/generate/kernel.h"

namespace mlc {

// The blocks that tiles are cut into. A block against a panel is the least that a piece can take.
Index countWinogradBlocks(KernelBuilder &b, const Index &tiles, int64_t maxBlock, int64_t outputs,
                          int64_t panel, const Index &pieces);

// The kernel is the convolution, after at most a pad of zeros. Its loops are any images, the
// result's rows, columns and channels, the filter's rows and columns, and the input's channels.
Index measureWinogradScratch(Kernel &kernel, const Packing &packing);

// Returns a description of the plan.
std::string emitWinograd(Kernel &kernel, const Packing &packing, const Piece &piece);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_WINOGRAD_H
