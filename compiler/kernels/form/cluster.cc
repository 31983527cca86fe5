#include "compiler/kernels/form/cluster.h"

#include "compiler/kernels/linear_form.h"

using namespace mlir;

namespace mlc {

ArrayRef<int64_t> shapeOf(Value value) { return cast<ShapedType>(value.getType()).getShape(); }

int64_t weightBytes(const Link &link) {
  std::optional<MatrixProduct> product = link.product();
  if (!product)
    return 0;
  bool isBatched =
      product->rows().size() + product->columns().size() < product->op.getNumParallelLoops();
  return isBatched && !Packing::of(link.reduction) ? 0 : nominalBytes(product->right.tensor());
}

Cluster::Cluster(const Link &root) : links({root}), shape(shapeOf(root.result())) {
  Need &need = needs[root.result()];
  need.plainAxes.resize(shape.size(), true);
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    axes.push_back(axis);
    need.reaches.push_back({axis});
  }
}

// The link that reads `use` through a map that never runs backwards.
const Link *Cluster::findUser(OpOperand &use) const {
  for (const Link &link : links) {
    // A pad's source is computed straight into it.
    if (link.pad == use.getOwner())
      return use.get().hasOneUse() && !use.get().getDefiningOp<tensor::PadOp>() ? &link : nullptr;
    for (linalg::GenericOp op : link.generics()) {
      if (op != use.getOwner())
        continue;
      AffineMap map = op.getMatchingIndexingMap(&use);
      bool isForward = llvm::all_of(map.getResults(), [&](AffineExpr expression) {
        LinearForm form = LinearForm::of(expression, map.getNumDims());
        return llvm::all_of(form.factors, [](int64_t factor) { return factor >= 0; });
      });
      return op.isDpsInput(&use) && isForward ? &link : nullptr;
    }
  }
  return nullptr;
}

llvm::SmallBitVector Cluster::findPlainAxes(const Link &user, OpOperand &use) const {
  const llvm::SmallBitVector &inUser = needs.at(user.result()).plainAxes;
  if (tensor::PadOp pad = user.pad)
    return inUser & ~pad.getPaddedDims();
  llvm::SmallBitVector plain;
  for (AffineExpr index :
       cast<linalg::GenericOp>(use.getOwner()).getMatchingIndexingMap(&use).getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    plain.push_back(loop && (loop.getPosition() >= inUser.size() || inUser[loop.getPosition()]));
  }
  return plain;
}

// Carries `reach`, of a link's result, over to one of its operands.
static std::optional<Reach> follow(const Link &user, OpOperand &use, Reach reach) {
  if (user.pad || !reach.axis)
    return reach;
  auto op = cast<linalg::GenericOp>(use.getOwner());
  unsigned loop = *reach.axis;
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  Reach carried;
  for (auto [axis, expression] : llvm::enumerate(op.getMatchingIndexingMap(&use).getResults())) {
    LinearForm form = LinearForm::of(expression, sizes.size());
    int64_t factor = form.factors[loop];
    if (!factor)
      continue;
    if (carried.axis)
      return std::nullopt;
    carried = {axis, reach.scale * factor, (reach.span - 1) * factor + 1, reach.windows};
    for (auto [other, weight] : llvm::enumerate(form.factors)) {
      if (!weight || other == loop)
        continue;
      if (ShapedType::isDynamic(sizes[other]) || other < op.getNumParallelLoops())
        return std::nullopt;
      carried.span += weight * (sizes[other] - 1);
      ++carried.windows;
    }
  }
  return carried;
}

std::optional<Cluster> Cluster::with(const Link &producer) const {
  Value value = producer.result();
  if (producer.last()->getNumResults() != 1)
    return std::nullopt;
  Cluster grown = *this;
  Need &need = grown.needs[value];
  need.reaches.resize(shape.size());
  std::optional<unsigned> gates = findGateAxis(value);
  auto isPlainOrGates = [&](llvm::SmallBitVector plain) {
    return (gates ? plain.set(*gates) : plain).all();
  };
  for (auto [number, use] : llvm::enumerate(value.getUses())) {
    const Link *user = findUser(use);
    if (!user)
      return std::nullopt;
    need.plainAxes = findPlainAxes(*user, use);
    // Two users could need different parts.
    if (!value.hasOneUse() && !isPlainOrGates(need.plainAxes))
      return std::nullopt;
    for (unsigned axis : axes) {
      std::optional<Reach> reach = follow(*user, use, reachOf(*user, axis));
      // To give up an axis for a producer that does not move along it would spoil the bands.
      if (reach && !reach->axis && !isCopy(producer) && !isColumn(axis) && !isSmall())
        return std::nullopt;
      if (!reach || (number && *reach != need.reaches[axis]) ||
          (!isCopy(producer) && (!reach->axis || reach->windows > 1)))
        llvm::erase(grown.axes, axis);
      else
        need.reaches[axis] = *reach;
    }
  }
  // Panels cannot be entered halfway.
  if (std::optional<Packing> packing = Packing::of(producer.reduction))
    if (!llvm::all_of(packing->columns,
                      [&](unsigned loop) { return need.plainAxes[loop] || loop == gates; }))
      return std::nullopt;
  grown.links.push_back(producer);
  return grown;
}

static bool isLastAxisReduced(linalg::GenericOp op) {
  if (!op.getNumDpsInputs() || !op.getRank(op.getDpsInputOperand(0)))
    return false;
  AffineExpr last = op.getIndexingMapsArray()[0].getResults().back();
  return last == getAffineDimExpr(op.getNumLoops() - 1, op.getContext());
}

bool Cluster::isColumn(unsigned axis) const {
  size_t rank = 0;
  for (const Link &link : links)
    rank = std::max(rank, shapeOf(link.result()).size());
  return has([&](const Link &link) {
    std::optional<unsigned> loop = reachOf(link, axis).axis;
    std::optional<Packing> packing = Packing::of(link.reduction);
    if (!loop)
      return false;
    if (packing)
      return llvm::is_contained(packing->columns, *loop);
    linalg::GenericOp reduction = link.reduction;
    bool isFold = reduction && !link.product() && isLastAxisReduced(reduction);
    return !isFold && *loop + 1 == rank && shapeOf(link.result()).size() == rank;
  });
}

bool Cluster::isSmall() const {
  constexpr int64_t mostPoints = 8192;
  return ShapedType::isStaticShape(shape) && !has([](const Link &link) {
           return nominalCount(link.pad ? SmallVector<int64_t>(shapeOf(link.result()))
                                        : getStaticLoopSizes(link.generics().front())) > mostPoints;
         });
}

} // namespace mlc
