// Gets the factors of products with a weight in blocks ready for their kernels.
#ifndef MLC_COMPILER_KERNELS_FORM_BLOCKS_H
#define MLC_COMPILER_KERNELS_FORM_BLOCKS_H

#include "compiler/kernels/launch/kernel_table.h"

namespace mlc {

// Launches a kernel that packs the activation of each, once for all products that share it. Any
// other operation that reads the whole of an mlc.quantized gets it expanded.
void prepareBlockProducts(mlir::func::FuncOp function, KernelTable &kernels);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_BLOCKS_H
