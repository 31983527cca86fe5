// What formation tells generation about a kernel. It is kept in the IR as the launch's callee: a
// function whose body is the scalar epilogue, and whose attributes hold the rest.
#ifndef MLC_COMPILER_SPARSE_KERNELS_SPEC_H
#define MLC_COMPILER_SPARSE_KERNELS_SPEC_H

#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace mlc::sparse {

// The launch's inputs are the sparse operand, the dense factors and the epilogue's inputs.
struct KernelSpec {
  enum Kind : uint8_t { Spmv, Spmm, Sddmm, Pruned };

  static KernelSpec read(mlir::func::FuncOp function);

  Kind kind = Spmv;
  // The sparse operand's type, or the packed weight's layout.
  std::string format;
  // The loops that `result[rows, columns] = sum over depth` is made of, each outermost first.
  llvm::SmallVector<int64_t> rows;
  llvm::SmallVector<int64_t> columns;
  llvm::SmallVector<int64_t> depth;
  // From the loops to each dense operand, the output last.
  llvm::SmallVector<mlir::AffineMap> maps;
  llvm::SmallVector<int64_t> parameters;
};

// Marks the launches and callees that are generated here, and not with the dense kernels.
constexpr llvm::StringLiteral sparseLaunchAttrName = "mlc.sparse_kernel";

// On the launch of a pruned product.
constexpr llvm::StringLiteral nonzerosAttrName = "mlc.nonzeros";

// Gives equal kernels one function.
class KernelTable {
public:
  explicit KernelTable(mlir::ModuleOp module) : module(module) {}

  // `buildEpilogue` gives the function its type and body; the first argument is the sum.
  LaunchOp launch(mlir::OpBuilder &builder, mlir::Location loc, const KernelSpec &spec,
                  llvm::function_ref<void(mlir::func::FuncOp)> buildEpilogue,
                  mlir::ValueRange inputs, mlir::Value output);

private:
  mlir::ModuleOp module;
  llvm::StringMap<mlir::StringAttr> names;
};

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_SPEC_H
