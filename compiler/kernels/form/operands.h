// Lays out the operands of reductions for the register tile.
#ifndef MLC_COMPILER_KERNELS_FORM_OPERANDS_H
#define MLC_COMPILER_KERNELS_FORM_OPERANDS_H

#include "compiler/kernels/form/packing.h"

namespace mlc {

// Attaches a Packing to each reduction that gains from one. Where the right operand of a product
// is no constant and lies badly, adds a stage that copies it.
void planOperands(llvm::SmallVectorImpl<Stage> &stages, const Machine &machine,
                  const PackingPolicy &policy);

// The columns of the register tile for a product whose right operand is not packed.
int64_t chooseUnpackedPanel(mlir::linalg::GenericOp product, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_OPERANDS_H
