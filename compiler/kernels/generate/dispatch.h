// Turns launches into dispatches of generated code.
#ifndef MLC_COMPILER_KERNELS_GENERATE_DISPATCH_H
#define MLC_COMPILER_KERNELS_GENERATE_DISPATCH_H

#include "compiler/kernels/plan/machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlc {

// Launches of one kernel function on the same layouts share their code.
void generateKernels(mlir::ModuleOp module, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_DISPATCH_H
