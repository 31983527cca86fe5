#include "compiler/kernels/form/tables.h"

#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

void lookUpInPackedWeight(linalg::GenericOp reduction, WeightPacker &packer) {
  std::optional<Packing> packing = Packing::of(reduction);
  if (!packing || packing->columns.size() != 1 || reduction.getNumReductionLoops() != 1)
    return;
  OpOperand *weight = reduction.getDpsInputOperand(packing->operand);
  auto type = cast<RankedTensorType>(weight->get().getType());
  SmallVector<tensor::ExtractOp> lookups = getOnlyOtherLookups(*weight);
  if (type.getRank() != 2 || lookups.empty())
    return;

  unsigned columnAxis =
      reduction.getMatchingIndexingMap(weight).getDimPosition(1) == packing->columns[0];
  int64_t panel = packing->panel, group = packing->group;
  Value packed = packer.pack(reduction, *packing);
  ImplicitLocOpBuilder b(packed.getLoc(), packed.getDefiningOp());
  Type stored = packing->storedType(type.getElementType());
  Value table = createConstant(
      b, b.getLoc(),
      RankedTensorType::get({llvm::divideCeilSigned(type.getDimSize(columnAxis), panel),
                             type.getDimSize(1 - columnAxis) / group, panel, group},
                            stored),
      getConstantData(packed).value_or(ConstantData()).bytes);
  AffineExpr column = b.getAffineDimExpr(columnAxis), depth = b.getAffineDimExpr(1 - columnAxis);
  AffineMap toPacked = AffineMap::get(
      2, 0,
      {column.floorDiv(panel), depth.floorDiv(group), packing->placeInPanel(column), depth % group},
      b.getContext());
  for (tensor::ExtractOp lookup : lookups) {
    b.setLoc(lookup.getLoc());
    b.setInsertionPoint(lookup);
    auto indices = llvm::map_to_vector(toPacked.getResults(), [&](AffineExpr index) {
      return affine::expandAffineExpr(b, b.getLoc(), index, lookup.getIndices(), {});
    });
    Value element = tensor::ExtractOp::create(b, table, indices);
    if (stored != type.getElementType())
      element = arith::ExtFOp::create(b, type.getElementType(), element);
    lookup.replaceAllUsesWith(element);
    lookup.erase();
  }
}

} // namespace mlc
