#include "compiler/kernels/form/tables.h"

#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"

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
  Value table =
      createConstant(b, b.getLoc(),
                     type.clone({llvm::divideCeilSigned(type.getDimSize(columnAxis), panel),
                                 type.getDimSize(1 - columnAxis) / group, panel, group}),
                     getConstantData(packed).value_or(ConstantData()).bytes);
  Value width = arith::ConstantIndexOp::create(b, panel);
  Value steps = arith::ConstantIndexOp::create(b, group);
  for (tensor::ExtractOp lookup : lookups) {
    b.setInsertionPoint(lookup);
    Value column = lookup.getIndices()[columnAxis], depth = lookup.getIndices()[1 - columnAxis];
    SmallVector<Value> indices = {b.createOrFold<arith::DivUIOp>(column, width),
                                  b.createOrFold<arith::DivUIOp>(depth, steps),
                                  b.createOrFold<arith::RemUIOp>(column, width),
                                  b.createOrFold<arith::RemUIOp>(depth, steps)};
    lookup.getTensorMutable().set(table);
    lookup.getIndicesMutable().assign(indices);
  }
}

} // namespace mlc
