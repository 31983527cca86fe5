// Prepares the activation of a crossed product. docs/kernels.md has the algebra.
#ifndef MLC_COMPILER_KERNELS_GENERATE_CROSSED_ROWS_H
#define MLC_COMPILER_KERNELS_GENERATE_CROSSED_ROWS_H

#include "compiler/kernels/generate/nest.h"

namespace mlc {

// Copies rows of the activation to `crossing.rows`, with their terms scaled as the weight's are.
void prepareCrossedRows(KernelBuilder &b, const Crossing &crossing, const Index &count,
                        llvm::function_ref<Address(const Index &row)> locate);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_CROSSED_ROWS_H
