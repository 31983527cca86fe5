// The micro-kernel for a weight in blocks. It sums on two levels: the codes within a block, and
// then the scaled blocks in f32. With a dot instruction, and `sum` for that of the activation's
// terms,
//
//   total += (dot(codes) * the activation's scale - zero * sum) * the weight's scale
#ifndef MLC_COMPILER_KERNELS_GENERATE_BLOCK_KERNEL_H
#define MLC_COMPILER_KERNELS_GENERATE_BLOCK_KERNEL_H

#include "compiler/kernels/generate/tile_access.h"

namespace mlc {

// Adds the whole depth to `totals`, which has a vector for each cell.
KernelBuilder::Values sumBlocks(TileAccess &access, llvm::ArrayRef<Cell> cells,
                                mlir::ValueRange totals);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_BLOCK_KERNEL_H
