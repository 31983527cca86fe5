// How a dispatch hands a launch's operands to a kernel: each one, then what its type leaves open.
#ifndef MLC_COMPILER_EMIT_ARGUMENTS_H
#define MLC_COMPILER_EMIT_ARGUMENTS_H

#include "compiler/emit/memory.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlc {

llvm::SmallVector<mlir::Value> flattenOperands(mlir::ImplicitLocOpBuilder &b,
                                               mlir::ValueRange operands);

// The operand's type without its offset, so that launches that differ only there share a kernel.
mlir::Type eraseOffset(mlir::Type type);

struct BufferArgument {
  View view;
  llvm::SmallVector<Index> sizes;
};

// Take one operand from the front of `values`, which flattenOperands made or a kernel received.
mlir::Value takeValue(mlir::ValueRange &values);
BufferArgument takeBuffer(KernelBuilder &b, mlir::MemRefType type, mlir::ValueRange &values);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_ARGUMENTS_H
