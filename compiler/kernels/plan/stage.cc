#include "compiler/kernels/plan/stage.h"

#include "compiler/constants/constants.h"

using namespace mlir;

namespace mlc {

static constexpr StringLiteral packingAttrName = "mlc.packing";
static constexpr StringLiteral bandAttrName = "mlc.band";

static bool accumulate(AffineExpr expression, int64_t factor, LinearForm &form) {
  if (auto loop = dyn_cast<AffineDimExpr>(expression)) {
    form.factors[loop.getPosition()] += factor;
    return true;
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expression)) {
    form.constant += factor * constant.getValue();
    return true;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (expression.getKind() == AffineExprKind::Add)
    return accumulate(binary.getLHS(), factor, form) && accumulate(binary.getRHS(), factor, form);
  if (expression.getKind() != AffineExprKind::Mul)
    return false;
  auto scale = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return scale && accumulate(binary.getLHS(), factor * scale.getValue(), form);
}

std::optional<LinearForm> LinearForm::of(AffineExpr expression, unsigned loops) {
  LinearForm form{SmallVector<int64_t>(loops)};
  return accumulate(expression, 1, form) ? std::optional(form) : std::nullopt;
}

Stage Stage::endingAt(Operation *last) {
  auto generic = dyn_cast<linalg::GenericOp>(last);
  if (!generic)
    return {.pad = cast<tensor::PadOp>(last)};
  if (generic.getNumReductionLoops())
    return {.reduction = generic};
  Stage stage{.elementwise = generic};
  for (Value input : generic.getInputs())
    if (auto producer = input.getDefiningOp<linalg::GenericOp>();
        producer && producer->hasAttr(fusedAttrName))
      stage.reduction = producer;
  return stage;
}

Operation *Stage::last() const { return pad ? pad : generics().back().getOperation(); }

SmallVector<linalg::GenericOp, 2> Stage::generics() const {
  SmallVector<linalg::GenericOp, 2> all = {reduction, elementwise};
  llvm::erase(all, linalg::GenericOp());
  return all;
}

std::optional<unsigned> findGateAxis(Value tensor) {
  int64_t axis = cast<ShapedType>(tensor.getType()).getRank() - 2;
  auto isConstantThere = [&](OpOperand &use) {
    auto user = dyn_cast<linalg::GenericOp>(use.getOwner());
    return user && isa<AffineConstantExpr>(user.getMatchingIndexingMap(&use).getResult(axis));
  };
  if (axis < 0 || !tensor.hasNUsesOrMore(2) || !llvm::all_of(tensor.getUses(), isConstantThere))
    return std::nullopt;
  return axis;
}

bool usesLoop(OpOperand *operand, unsigned loop) {
  auto op = cast<linalg::GenericOp>(operand->getOwner());
  return op.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
}

std::optional<Product> Product::match(linalg::GenericOp reduction, unsigned column) {
  if (!reduction || reduction->getNumResults() != 1 || column >= reduction.getNumParallelLoops())
    return std::nullopt;
  auto inputs = llvm::filter_to_vector(reduction.getDpsInputOperands(), [&](OpOperand *input) {
    return reduction.getRank(input) > 0 && reduction.payloadUsesValueFromOperand(input);
  });
  if (inputs.size() != 2 || usesLoop(inputs[0], column) == usesLoop(inputs[1], column))
    return std::nullopt;
  return usesLoop(inputs[1], column) ? Product{inputs[0], inputs[1]}
                                     : Product{inputs[1], inputs[0]};
}

std::optional<Packing> Packing::of(Operation *reduction) {
  auto stored = reduction ? reduction->getAttrOfType<DenseI64ArrayAttr>(packingAttrName) : nullptr;
  if (!stored)
    return std::nullopt;
  return Packing{static_cast<unsigned>(stored[0]),
                 stored[1],
                 stored[2],
                 stored[3],
                 stored[4],
                 llvm::to_vector_of<unsigned>(stored.asArrayRef().drop_front(5))};
}

void Packing::attach(Operation *reduction) const {
  SmallVector<int64_t> stored = {operand, panel, group, winograd, pairedLanes};
  llvm::append_range(stored, columns);
  reduction->setAttr(packingAttrName, DenseI64ArrayAttr::get(reduction->getContext(), stored));
}

AffineExpr Packing::placeInPanel(AffineExpr column) const {
  if (!pairedLanes)
    return column % panel;
  return (column % panel).floorDiv(2 * pairedLanes) * (2 * pairedLanes) + column % pairedLanes * 2 +
         column.floorDiv(pairedLanes) % 2;
}

Type Packing::storedType(Type element) const {
  return pairedLanes ? BFloat16Type::get(element.getContext()) : element;
}

Band Band::of(Operation *root) {
  ArrayRef<int64_t> stored = root->getAttrOfType<DenseI64ArrayAttr>(bandAttrName);
  return {stored[0] < 0 ? std::nullopt : std::optional<unsigned>(stored[0]), stored[1],
          stored[2] != 0, llvm::to_vector_of<unsigned>(stored.drop_front(3))};
}

void Band::attach(Operation *root) const {
  SmallVector<int64_t> stored = {axis ? static_cast<int64_t>(*axis) : -1, limit, isAligned};
  llvm::append_range(stored, outer);
  root->setAttr(bandAttrName, DenseI64ArrayAttr::get(root->getContext(), stored));
}

int64_t nominalCount(ArrayRef<int64_t> sizes) {
  constexpr uint64_t plenty = uint64_t{1} << 48;
  uint64_t count = 1;
  for (int64_t size : sizes)
    count = std::min(llvm::SaturatingMultiply<uint64_t>(count, sizeOrNominal(size)), plenty);
  return static_cast<int64_t>(count);
}

int64_t nominalBytes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return nominalCount(type.getShape()) * getElementBytes(type.getElementType());
}

} // namespace mlc
