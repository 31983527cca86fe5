#include "compiler/kernels/form/weights.h"

#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"

using namespace mlir;

namespace mlc {

Value packWeight(linalg::GenericOp product, const Packing &packing, WeightPacker &packer) {
  // Winograd's depth is the input channels alone, and its taps are a batch.
  unsigned loops = product.getNumLoops();
  unsigned firstOfDepth = Plan::isWinograd(product) ? loops - 1 : product.getNumParallelLoops();
  Loops batch = without(llvm::to_vector(llvm::seq(firstOfDepth)), packing.columns);
  Loops depth = llvm::to_vector<4>(llvm::seq(firstOfDepth, loops));
  Factor factor{product.getDpsInputOperand(packing.operand)};
  return packer.pack(factor, viewWeight(factor, batch, depth, packing.columns), packing.format);
}

void lookUpInPackedWeight(linalg::GenericOp product, WeightPacker &packer) {
  std::optional<Packing> packing = Packing::of(product);
  if (!packing || packing->columns.size() != 1 || product.getNumReductionLoops() != 1)
    return;
  OpOperand *weight = product.getDpsInputOperand(packing->operand);
  auto type = cast<RankedTensorType>(weight->get().getType());
  if (type.getRank() != 2 || getOnlyOtherLookups(*weight).empty())
    return;

  unsigned columnAxis =
      product.getMatchingIndexingMap(weight).getDimPosition(0) == packing->columns[0] ? 0 : 1;
  unsigned depthAxis = 1 - columnAxis;
  const Format &format = packing->format;
  Value packed = packWeight(product, *packing, packer);
  ImplicitLocOpBuilder b(packed.getLoc(), packed.getDefiningOp());
  auto tableType =
      RankedTensorType::get({llvm::divideCeilSigned(type.getDimSize(columnAxis), format.panel),
                             type.getDimSize(depthAxis) / format.terms, format.panel, format.terms},
                            format.element);
  Value table = createConstant(b, b.getLoc(), tableType, getStoredBytes(packed));
  const Codec &codec = Codec::of(format.encoding);
  redirectLookups(*weight, [&](ImplicitLocOpBuilder &at, ValueRange indices) {
    return codec.lookUp(at, format, table, indices[columnAxis], indices[depthAxis],
                        type.getElementType());
  });
}

} // namespace mlc
