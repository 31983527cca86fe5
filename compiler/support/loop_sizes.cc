#include "compiler/support/loop_sizes.h"

using namespace mlir;

namespace mlc {

SmallVector<int64_t> getStaticLoopSizes(linalg::LinalgOp op) {
  SmallVector<int64_t> sizes(op.getNumLoops(), ShapedType::kDynamic);
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(), op.getShape(&operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(index); loop && ShapedType::isStatic(size))
        sizes[loop.getPosition()] = size;
  return sizes;
}

} // namespace mlc
