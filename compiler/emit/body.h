// Evaluates the scalar body of a linalg operation for one vector of points.
#ifndef MLC_COMPILER_EMIT_BODY_H
#define MLC_COMPILER_EMIT_BODY_H

#include "compiler/emit/memory.h"

namespace mlc {

// What a body reads from outside its arguments. Constants need no entry.
struct Captures {
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
  llvm::DenseMap<mlir::Value, View> tensors;
};

// A loop's index in the first lane, and how much it grows from lane to lane.
struct LoopIndex {
  Index first;
  int64_t increment = 0;
};

// Whether kernels can hold this element type, and evaluate this body.
bool isKernelElement(mlir::Type type);
bool canVectorize(mlir::Block &body);

// The approximate number of vector instructions that one evaluation takes.
int64_t estimateCost(mlir::Block &body);

// A scalar among `arguments` or the results holds for every lane. Unused arguments may be null.
KernelBuilder::Values emitBody(KernelBuilder &b, mlir::Block &body, mlir::ValueRange arguments,
                               const Lanes &lanes, const Captures &captures,
                               llvm::function_ref<LoopIndex(unsigned loop)> index);

// Does what the elementwise operation `op` does, to operands that all have the same lanes.
mlir::Value emitElementwise(KernelBuilder &b, mlir::Operation *op, mlir::ValueRange operands);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_BODY_H
