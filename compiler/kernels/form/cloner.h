// Clones operations into a kernel function, which takes what they use from outside as arguments.
#ifndef MLC_COMPILER_KERNELS_FORM_CLONER_H
#define MLC_COMPILER_KERNELS_FORM_CLONER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/MapVector.h"

namespace mlc {

class Cloner {
public:
  explicit Cloner(mlir::func::FuncOp kernel)
      : kernel(kernel), b(mlir::OpBuilder::atBlockEnd(&kernel.front())) {}

  mlir::Value addArgument(mlir::Value input);

  // `packed` stands in for operand number `weight`.
  mlir::Operation *clone(mlir::Operation *op, mlir::Value packed = nullptr, unsigned weight = 0);
  // Its tensors are all in memory or already cloned, and its destinations are left to the launch.
  void cloneOnInputs(mlir::DestinationStyleOpInterface op);

  // What to launch it on.
  llvm::SmallVector<mlir::Value> inputs;

private:
  void capture(mlir::Value value, bool needsMemory);

  mlir::func::FuncOp kernel;
  mlir::OpBuilder b;
  mlir::IRMapping mapping;
  llvm::MapVector<mlir::Value, mlir::Value> inMemory;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_CLONER_H
