// Finds the kernels that the runtime may run on the rows of several sessions at once. See
// MlcStacking in runtime/abi.h.
#ifndef MLC_COMPILER_KERNELS_GENERATE_STACKING_H
#define MLC_COMPILER_KERNELS_GENERATE_STACKING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// A WordAttr for each value that flattenOperands makes of operands of these types. Null unless the
// kernel is one product with a packed weight, whose only open size is that of its rows.
mlir::ArrayAttr findStacking(mlir::func::FuncOp kernel, mlir::TypeRange types);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_STACKING_H
