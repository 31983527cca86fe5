#include "compiler/kernels/link.h"

#include "compiler/constants/constants.h"

using namespace mlir;

namespace mlc {

Link Link::endingAt(Operation *last) {
  auto generic = dyn_cast<linalg::GenericOp>(last);
  if (!generic)
    return {.pad = cast<tensor::PadOp>(last)};
  if (generic.getNumReductionLoops())
    return {.reduction = generic};
  Link link{.elementwise = generic};
  for (Value input : generic.getInputs())
    if (auto producer = input.getDefiningOp<linalg::GenericOp>();
        producer && producer->hasAttr(fusedAttrName))
      link.reduction = producer;
  return link;
}

Operation *Link::last() const { return pad ? pad : generics().back().getOperation(); }

SmallVector<linalg::GenericOp, 2> Link::generics() const {
  SmallVector<linalg::GenericOp, 2> all = {reduction, elementwise};
  llvm::erase(all, linalg::GenericOp());
  return all;
}

SmallVector<Operation *, 2> Link::operations() const {
  SmallVector<Operation *, 2> all = {reduction, elementwise, pad};
  llvm::erase(all, nullptr);
  return all;
}

Location Link::loc() const {
  auto places = llvm::map_to_vector(operations(), [](Operation *op) { return op->getLoc(); });
  return FusedLoc::get(last()->getContext(), places);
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

std::optional<MatrixProduct> Link::product() const {
  std::optional<Product> found = Product::match(reduction);
  if (!found)
    return std::nullopt;
  std::optional<Packing> packing = Packing::of(reduction);
  return packing && !packing->columns.empty() ? found->along(packing->columns.back())
                                              : found->alongLastLoop();
}

int64_t nominalBytes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return nominalCount(type.getShape()) * getElementBytes(type.getElementType());
}

} // namespace mlc
