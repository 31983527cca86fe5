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

int64_t nominalCount(ArrayRef<int64_t> sizes) {
  constexpr uint64_t plenty = uint64_t{1} << 48;
  uint64_t count = 1;
  for (int64_t size : sizes)
    count = std::min(llvm::SaturatingMultiply<uint64_t>(count, sizeOrNominal(size)), plenty);
  return static_cast<int64_t>(count);
}

} // namespace mlc
