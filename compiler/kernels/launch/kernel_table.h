// The kernel functions of a module, dense and sparse. Equal ones become one.
#ifndef MLC_COMPILER_KERNELS_LAUNCH_KERNEL_TABLE_H
#define MLC_COMPILER_KERNELS_LAUNCH_KERNEL_TABLE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlc {

// A function with an empty block, in no module yet. `finishKernel` gives it its return and its
// type.
mlir::func::FuncOp createKernel(mlir::Location loc);
void finishKernel(mlir::func::FuncOp kernel, mlir::ValueRange results);

class KernelTable {
public:
  explicit KernelTable(mlir::ModuleOp module) : module(module) {}

  // Takes a finished kernel, and returns what launches call it by: `name` and a number.
  mlir::SymbolRefAttr add(mlir::func::FuncOp kernel, llvm::StringRef name);

private:
  mlir::ModuleOp module;
  std::optional<mlir::SymbolTable> symbols;
  llvm::StringMap<mlir::SymbolRefAttr> byText;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_LAUNCH_KERNEL_TABLE_H
