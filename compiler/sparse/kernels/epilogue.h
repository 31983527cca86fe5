// Replaces a product and its epilogue by the launch of a sparse kernel.
#ifndef MLC_COMPILER_SPARSE_KERNELS_EPILOGUE_H
#define MLC_COMPILER_SPARSE_KERNELS_EPILOGUE_H

#include "compiler/sparse/kernels/spec.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc::sparse {

// A tensor, and the map from a product's loops to its dimensions.
struct Operand {
  mlir::Value tensor;
  mlir::AffineMap map;
};

inline Operand asOperand(const Factor &factor) { return {factor.tensor(), factor.map()}; }

// What happens to each sum before it is stored: what the product starts from is added, and an
// elementwise consumer is applied if there is one that can be fused.
class Epilogue {
public:
  explicit Epilogue(const Product &product);

  // The map of the tensor that is stored.
  mlir::AffineMap getResultMap() const { return resultMap; }

  // Replaces the product and its consumer. `spec` lacks only the sizes and the maps; `storage`
  // makes the sparse operand, and `factor` is the dense one. A result with fewer than
  // `breakEvenRows` rows is still computed by the dense product.
  LaunchOp launch(KernelTable &table, KernelSpec spec,
                  llvm::function_ref<mlir::Value(mlir::OpBuilder &)> storage, const Operand &factor,
                  int64_t breakEvenRows = 0);

private:
  mlir::func::FuncOp buildFunction() const;
  void branch(LaunchOp launch, llvm::ArrayRef<unsigned> rowLoops, int64_t breakEvenRows);

  Product product;
  Operand init;
  mlir::linalg::GenericOp consumer;
  llvm::SmallVector<Operand> inputs;
  mlir::AffineMap resultMap;
};

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_KERNELS_EPILOGUE_H
