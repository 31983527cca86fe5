// What formation tells generation about a kernel. It is an attribute of the launch's callee, whose
// body is the scalar epilogue, and whose first argument is the sum.
#ifndef MLC_COMPILER_SPARSE_KERNELS_SPEC_H
#define MLC_COMPILER_SPARSE_KERNELS_SPEC_H

#include "compiler/kernels/launch/kernel_table.h"
#include "compiler/plan/plan.h"
#include "runtime/sparse/sparse.h"

namespace mlc::sparse {

// The launch's inputs are the sparse operand, the dense factors and the epilogue's inputs.
struct KernelSpec {
  static bool isOn(mlir::func::FuncOp function);
  static KernelSpec of(mlir::func::FuncOp function);

  // Takes a finished function, and launches it.
  LaunchOp launch(mlir::OpBuilder &builder, KernelTable &table, mlir::func::FuncOp epilogue,
                  mlir::ValueRange inputs, mlir::Value output) const;

  MlcSparseType getSparseType() const;
  Format getPrunedFormat() const { return Format::of(llvm::cast<FormatAttr>(format)); }

  SparseKernel kernel = SparseKernel::Spmv;
  // The sparse operand's type as a string, or the format of a pruned weight.
  mlir::Attribute format;
  // The loops that `result[rows, columns] = sum over depth` is made of.
  Loops rows, columns, depth;
  // Of each loop, as far as the types say.
  llvm::SmallVector<int64_t> sizes;
  // From the loops to each dense operand, the output last.
  llvm::SmallVector<mlir::AffineMap> maps;
};

// On the launch of a pruned product, so that layers which differ only in this share a kernel.
constexpr llvm::StringLiteral nonzerosAttrName = "mlc.nonzeros";

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_SPEC_H
