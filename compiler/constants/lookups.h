#ifndef MLC_COMPILER_CONSTANTS_LOOKUPS_H
#define MLC_COMPILER_CONSTANTS_LOOKUPS_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// The other uses of a weight if all of them look elements up in it, as in a tied embedding.
inline llvm::SmallVector<mlir::tensor::ExtractOp> getOnlyOtherLookups(mlir::OpOperand &weight) {
  llvm::SmallVector<mlir::tensor::ExtractOp> lookups;
  for (mlir::OpOperand &use : weight.get().getUses()) {
    if (auto lookup = llvm::dyn_cast<mlir::tensor::ExtractOp>(use.getOwner()))
      lookups.push_back(lookup);
    else if (&use != &weight)
      return {};
  }
  return lookups;
}

// Replaces each of those lookups with what `read` makes of its indices.
inline void redirectLookups(
    mlir::OpOperand &weight,
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::ValueRange indices)> read) {
  for (mlir::tensor::ExtractOp lookup : getOnlyOtherLookups(weight)) {
    mlir::ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
    lookup.replaceAllUsesWith(read(b, lookup.getIndices()));
    lookup.erase();
  }
}

} // namespace mlc

#endif // MLC_COMPILER_CONSTANTS_LOOKUPS_H
