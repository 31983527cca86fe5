#ifndef MLC_COMPILER_KERNELS_LINEAR_FORM_H
#define MLC_COMPILER_KERNELS_LINEAR_FORM_H

#include "mlir/IR/AffineExpr.h"

namespace mlc {

// One result of an indexing map: a constant plus a multiple of each loop's index.
struct LinearForm {
  static std::optional<LinearForm> match(mlir::AffineExpr expression, unsigned loops);
  // For a map of a link, which has only such results.
  static LinearForm of(mlir::AffineExpr expression, unsigned loops);

  llvm::SmallVector<int64_t> factors;
  int64_t constant = 0;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_LINEAR_FORM_H
