#ifndef MLC_COMPILER_KERNELS_FORM_SERIAL_H
#define MLC_COMPILER_KERNELS_FORM_SERIAL_H

#include "compiler/support/explainer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// Explains each operation that no kernel has taken, unless it is tiny. `isTuned` is false for -O0.
void explainSerialLoops(mlir::func::FuncOp function, bool isTuned, const Explainer &explainer);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_SERIAL_H
