// Finds products of tensors in linalg operations, and replaces them by launches.
#ifndef MLC_COMPILER_SPARSE_KERNELS_PRODUCT_H
#define MLC_COMPILER_SPARSE_KERNELS_PRODUCT_H

#include "compiler/sparse/kernels/spec.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc::sparse {

// A tensor, and the map from a product's loops to its dimensions.
struct Operand {
  mlir::Value tensor;
  mlir::AffineMap map;
};

// `result = init + sum of the factors' product`, in f32 or f64.
struct Product {
  static std::optional<Product> match(mlir::linalg::GenericOp op);

  bool startsAtZero() const;

  mlir::linalg::GenericOp op;
  llvm::SmallVector<Operand> factors;
  Operand init;
};

// Whether the body is nothing but the product of its inputs.
bool multipliesInputs(mlir::linalg::GenericOp op);

// The loops that a map uses, in the order of its results.
llvm::SmallVector<int64_t> getLoops(mlir::AffineMap map);

// What happens to each sum before it is stored: the product's `init` is added, and an elementwise
// consumer is applied if there is one that can be fused.
class Epilogue {
public:
  explicit Epilogue(const Product &product);

  // The map of the tensor that is stored.
  mlir::AffineMap getResultMap() const { return resultMap; }

  // Replaces the product and its consumer. `spec` lacks only the maps and the epilogue; `storage`
  // makes the sparse operand, and `factor` is the dense one. A result with fewer than `leastRows`
  // rows is still computed the old way.
  LaunchOp launch(KernelTable &table, KernelSpec spec,
                  llvm::function_ref<mlir::Value(mlir::OpBuilder &)> storage, const Operand &factor,
                  int64_t leastRows = 0);

private:
  void buildBody(mlir::func::FuncOp function) const;
  void branch(LaunchOp launch, llvm::ArrayRef<int64_t> rowLoops, int64_t leastRows);

  Product product;
  mlir::linalg::GenericOp consumer;
  llvm::SmallVector<Operand> inputs;
  mlir::AffineMap resultMap;
};

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_PRODUCT_H
