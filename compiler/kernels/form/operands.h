// Lays out the operands of reductions for the register tile.
#ifndef MLC_COMPILER_KERNELS_FORM_OPERANDS_H
#define MLC_COMPILER_KERNELS_FORM_OPERANDS_H

#include "compiler/kernels/link.h"

namespace mlc {

// Has the planner choose the layout of each product. Where the right factor is no constant and lies
// badly, adds a link that copies it.
void planOperands(llvm::SmallVectorImpl<Link> &links, const Machine &machine);

// The columns of the register tile for a product whose right operand is not packed.
int64_t chooseUnpackedPanel(const Link &link, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_OPERANDS_H
