// Sparse tensor types, and the runtime's description of them.
#ifndef MLC_COMPILER_SPARSE_TYPES_H
#define MLC_COMPILER_SPARSE_TYPES_H

#include "compiler/dialect/dialect.h"
#include "runtime/sparse/sparse.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"

#include <optional>
#include <string>

namespace mlc::sparse {

inline bool isSparse(mlir::Type type) {
  return static_cast<bool>(mlir::sparse_tensor::getSparseTensorEncoding(type));
}
inline bool isSparse(mlir::Value value) { return isSparse(value.getType()); }
// Whether a tensor may store zeros that only fill its last level, as any dense one does.
bool hasFiller(mlir::Type type);
bool hasSparseOperandOrResult(mlir::Operation *op);

// The functions outside the kernels module that have anything sparse in them.
llvm::SmallVector<mlir::func::FuncOp> getSparseFunctions(mlir::ModuleOp module);

// Nothing if the runtime cannot store the type.
std::optional<MlcSparseType> describe(mlir::Type type);
// For a type that the boundary passes have accepted.
MlcSparseType getRuntimeType(mlir::Type type);
std::string print(const MlcSparseType &type);

// tensor<?xi8>, and casts between it and sparse types that cost nothing.
mlir::RankedTensorType getBytesType(mlir::MLIRContext *context);
mlir::Value castTo(mlir::OpBuilder &builder, mlir::Location loc, mlir::Type type,
                   mlir::Value value);

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_TYPES_H
