#include "compiler/kernels/form/weights.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/pack/pack.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {

// Orders the columns as Packing::pairedLanes says, and reads only the upper half of an f32.
static void pairColumns(WeightView &view, const Packing &packing, MLIRContext *context) {
  SmallVector<int64_t> places = llvm::map_to_vector(llvm::seq(packing.panel), [&](int64_t column) {
    return cast<AffineConstantExpr>(packing.placeInPanel(getAffineConstantExpr(column, context)))
        .getValue();
  });
  std::vector<int64_t> paired(llvm::alignTo(view.columns.size(), packing.panel));
  for (int64_t column = 0; column < std::ssize(view.columns); ++column)
    paired[column / packing.panel * packing.panel + places[column % packing.panel]] =
        view.columns[column];
  view.columns = std::move(paired);
  if (view.elementBytes == 2)
    return;
  view.data += 2;
  view.elementBytes = 2;
  for (std::vector<int64_t> *offsets : {&view.batch, &view.depth, &view.columns})
    for (int64_t &offset : *offsets)
      offset *= 2;
}

Value WeightPacker::pack(linalg::GenericOp reduction, const Packing &packing) {
  OpOperand *operand = reduction.getDpsInputOperand(packing.operand);
  auto type = cast<RankedTensorType>(operand->get().getType());
  AffineMap map = reduction.getMatchingIndexingMap(operand);
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  ArrayRef<char> bytes = getConstantData(operand->get()).value_or(ConstantData()).bytes;

  WeightView view{bytes.data(), getElementBytes(type.getElementType()), {0}, {0},
                  {0},          [bytes] { releaseMappedPages(bytes); }};
  std::string layout = llvm::formatv("{0} as", type);
  for (unsigned loop = 0; loop < reduction.getNumLoops(); ++loop) {
    std::optional<unsigned> axis = map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
    if (!axis)
      continue;
    bool isColumn = llvm::is_contained(packing.columns, loop);
    bool isDepth = packing.winograd ? loop + 1 == reduction.getNumLoops()
                                    : loop >= reduction.getNumParallelLoops();
    std::vector<int64_t> &offsets = isColumn ? view.columns : isDepth ? view.depth : view.batch;
    std::vector<int64_t> longer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < type.getDimSize(*axis); ++i)
        longer.push_back(offset + i * strides[*axis]);
    offsets = std::move(longer);
    layout += llvm::formatv(" {0}{1}", isColumn ? 'n' : isDepth ? 'k' : 'b', *axis);
  }
  layout +=
      llvm::formatv(", panel {0}, {1} {2}", packing.panel, packing.winograd ? "winograd" : "group",
                    packing.winograd ? packing.winograd : packing.group);
  if (packing.pairedLanes) {
    pairColumns(view, packing, type.getContext());
    layout += llvm::formatv(", bf16 in pairs of {0}", packing.pairedLanes);
  }

  auto function = reduction->getParentOfType<func::FuncOp>();
  Value &value = packed[{function, bytes.data(), layout}];
  if (value)
    return value;
  OpBuilder b = OpBuilder::atBlockBegin(&function.front());
  int64_t size = packing.winograd ? winogradBytes(view, packing.panel, packing.winograd)
                                  : panelsBytes(view, packing.panel);
  value = createPackedWeight(b, operand->get().getLoc(), b.getType<PackedType>(layout), size,
                             [view = std::move(view), packing](MutableArrayRef<char> out) {
                               if (packing.winograd)
                                 packWinograd(view, packing.panel, packing.winograd, out.data());
                               else
                                 packPanels(view, packing.panel, packing.group, out.data());
                             });
  return value;
}

} // namespace mlc
