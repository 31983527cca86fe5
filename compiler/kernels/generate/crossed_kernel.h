// The parts of a crossed product's kernel. docs/kernels.md has its algebra.
#ifndef MLC_COMPILER_KERNELS_GENERATE_CROSSED_KERNEL_H
#define MLC_COMPILER_KERNELS_GENERATE_CROSSED_KERNEL_H

#include "compiler/kernels/generate/tile_access.h"

namespace mlc {

// Copies rows of the activation to `crossing.rows`, with their terms scaled as the weight's are.
void prepareCrossedRows(KernelBuilder &b, const Crossing &crossing, const Index &count,
                        llvm::function_ref<Address(const Index &row)> locate);

// These three give a vector for each of a tile's cells.
KernelBuilder::Values startCrossedSums(TileAccess &access, llvm::ArrayRef<Cell> cells);
KernelBuilder::Values addCrossedStep(TileAccess &access, llvm::ArrayRef<Cell> cells,
                                     const Index &step, mlir::ValueRange sums);
// The product's own sums, added to their initial values.
KernelBuilder::Values finishCrossedSums(TileAccess &access, llvm::ArrayRef<Cell> cells,
                                        mlir::ValueRange sums);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_CROSSED_KERNEL_H
