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

} // namespace mlc

#endif // MLC_COMPILER_CONSTANTS_LOOKUPS_H
