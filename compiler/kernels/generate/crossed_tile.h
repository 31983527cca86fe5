// The tile of a crossed product. docs/kernels.md has its algebra.
#ifndef MLC_COMPILER_KERNELS_GENERATE_CROSSED_TILE_H
#define MLC_COMPILER_KERNELS_GENERATE_CROSSED_TILE_H

#include "compiler/kernels/generate/tile_access.h"

namespace mlc {

// Sums the tile's depth block, and returns where the sums lie, row by row. `firstRow` has the cells
// of the tile's first row.
Address sumCrossedTile(TileAccess &access, llvm::ArrayRef<Cell> firstRow);

// Turns the sums of the tile's row `number` into the product's own, added to their initial values.
KernelBuilder::Values finishCrossedSums(TileAccess &access, const Index &number,
                                        llvm::ArrayRef<Cell> cells, mlir::ValueRange sums);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_CROSSED_TILE_H
