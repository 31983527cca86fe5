// The instructions that multiply several narrow numbers and add them into each 32-bit lane.
#ifndef MLC_COMPILER_KERNELS_GENERATE_DOT_H
#define MLC_COMPILER_KERNELS_GENERATE_DOT_H

#include "compiler/kernels/emit/builder.h"

namespace mlc {

// `left` and `right` hold each lane's group: four u8 and four i8, two i16 and two i8, or two bf16.
mlir::Value emitDot(KernelBuilder &b, mlir::Value accumulator, mlir::Value left, mlir::Value right);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_DOT_H
