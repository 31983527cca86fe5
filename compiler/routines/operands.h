// What a routine's kernel reads and writes. An input is in memory, or is a formula: an elementwise
// operation in the kernel's function, which is evaluated where the input is read.
#ifndef MLC_COMPILER_ROUTINES_OPERANDS_H
#define MLC_COMPILER_ROUTINES_OPERANDS_H

#include "compiler/emit/arguments.h"
#include "compiler/emit/body.h"
#include "compiler/kernels/launch/dispatch.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

using Coordinates = llvm::SmallVector<Index>;

inline Coordinates with(Coordinates point, size_t axis, const Index &index) {
  point[axis] = index;
  return point;
}

// Neighbouring elements along one axis, from a point on.
struct Run {
  Coordinates first;
  size_t axis = 0;
  Lanes lanes;
};

// Null if the function is no routine's kernel.
mlir::Operation *findRoutine(mlir::func::FuncOp kernel);

class RoutineOperands {
public:
  using Values = KernelBuilder::Values;

  RoutineOperands(KernelBuilder &b, const Call &call);

  Coordinates sizesOf(mlir::Value tensor);
  // Whether its elements may differ along the axis.
  static bool changesAlong(mlir::Value tensor, size_t axis);

  mlir::Value scalar(mlir::Value value);
  // As in emitBody, a scalar stands for all lanes.
  mlir::Value read(mlir::Value tensor, const Run &run);
  Values readEach(mlir::ValueRange tensors, const Run &run);
  mlir::Value readOutput(const Run &run);
  void write(mlir::Value value, const Run &run);

  // What the routine's body yields for the two lists in a row.
  Values apply(mlir::ValueRange first, mlir::ValueRange second, const Lanes &lanes = {});

  // Of an argument of the function.
  const BufferArgument &bufferOf(mlir::Value tensor) const { return buffers.at(tensor); }

  KernelBuilder &b;
  mlir::func::FuncOp function;
  mlir::Operation *routine;
  BufferArgument output;

private:
  Address locate(const View &view, const Coordinates &point);
  mlir::Value readMemory(const View &view, const Run &run);
  mlir::Value evaluate(mlir::linalg::GenericOp formula, const Run &run);
  // Of a tensor that is no argument and no formula, and so has one value throughout.
  mlir::Value getUniform(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, BufferArgument> buffers;
  Captures captures;
};

} // namespace mlc

#endif // MLC_COMPILER_ROUTINES_OPERANDS_H
