// Moves operations into kernel functions, and launches those in their place.
#ifndef MLC_COMPILER_KERNELS_FORM_OUTLINE_H
#define MLC_COMPILER_KERNELS_FORM_OUTLINE_H

#include "compiler/kernels/form/groups.h"
#include "compiler/kernels/form/weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlc {

// Equal groups share one function.
class Outliner {
public:
  explicit Outliner(mlir::ModuleOp module) : module(module) {}

  WeightPacker packer;

  // Leaves a group of a few elements alone: plain loops run it sooner than a dispatch would.
  void outline(const Group &group);

  // The same for a linalg.copy or linalg.fill on buffers.
  void outlineBufferWrite(mlir::linalg::LinalgOp op);

private:
  mlir::SymbolRefAttr add(mlir::func::FuncOp kernel, llvm::StringRef name);

  mlir::ModuleOp module;
  std::optional<mlir::SymbolTable> symbols;
  llvm::StringMap<mlir::SymbolRefAttr> byText;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_OUTLINE_H
