#include "compiler/kernels/form/groups.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/form/operands.h"

#include "mlir/IR/TypeUtilities.h"

#include <set>

using namespace mlir;

namespace mlc {
namespace {

// What `n` indices along one axis of the group's result need of another tensor:
// `scale * (n - 1) + span` indices along `axis`, or all of it if there is no axis.
struct Reach {
  std::optional<unsigned> axis;
  int64_t scale = 1;
  int64_t span = 1;
  // The sliding windows on the way.
  int windows = 0;
  bool operator==(const Reach &) const = default;
};

ArrayRef<int64_t> shapeOf(Value value) { return cast<ShapedType>(value.getType()).getShape(); }

bool isCopy(const Stage &stage) { return stage.pad || stage.last()->hasAttr(stagedAttrName); }

std::optional<Product> getProduct(const Stage &stage) {
  if (!stage.reduction)
    return std::nullopt;
  linalg::GenericOp op = stage.reduction;
  std::optional<Packing> packing = Packing::of(op);
  return Product::match(op, packing && !packing->columns.empty() ? packing->columns.back()
                                                                 : op.getNumParallelLoops() - 1);
}

// The bytes of a product's right operand if that is a weight: packed, or the same for all of the
// left operand's rows, as attention's keys are not. Else 0.
int64_t weightBytes(const Stage &stage) {
  std::optional<Product> product = getProduct(stage);
  if (!product)
    return 0;
  auto isShared = [&](unsigned loop) {
    return usesLoop(product->left, loop) && usesLoop(product->right, loop);
  };
  bool isBatched = llvm::any_of(llvm::seq<unsigned>(shapeOf(stage.result()).size()), isShared);
  return isBatched && !Packing::of(stage.reduction) ? 0 : nominalBytes(product->right->get());
}

bool isWinograd(const Stage &stage) {
  std::optional<Packing> packing = Packing::of(stage.reduction);
  return packing && packing->winograd;
}

int64_t countPoints(const Stage &stage) {
  return nominalCount(stage.pad ? SmallVector<int64_t>(shapeOf(stage.result()))
                                : stage.generics().front().getStaticLoopRanges());
}

// A group as it grows from its last stage.
class Candidate {
public:
  Candidate(const Stage &root, const Machine &machine)
      : machine(&machine), stages({root}), shape(shapeOf(root.result())) {
    for (unsigned axis = 0; axis < shape.size(); ++axis) {
      axes.push_back(axis);
      reaches[root.result()].push_back({axis});
    }
  }

  // The group with `producer` added, if that is possible and pays.
  std::optional<Candidate> with(const Stage &producer) const {
    Value value = producer.result();
    if (producer.last()->getNumResults() != 1 || !pays(producer))
      return std::nullopt;
    Candidate grown = *this;
    SmallVector<Reach> &own = grown.reaches[value];
    for (OpOperand &use : value.getUses()) {
      const Stage *user = findUser(use);
      if (!user)
        return std::nullopt;
      bool isFirst = own.empty();
      own.resize(shape.size());
      for (unsigned axis : axes) {
        std::optional<Reach> reach = follow(*user, use, reaches.at(user->result())[axis]);
        if (reach && !reach->axis && !isCopy(producer) && !isColumn(axis) && !isSmall())
          return std::nullopt;
        if (!reach || (!isFirst && *reach != own[axis]) ||
            (!isCopy(producer) && (!reach->axis || reach->windows > 1)))
          llvm::erase(grown.axes, axis);
        else
          own[axis] = *reach;
      }
    }
    grown.stages.push_back(producer);
    return isWinograd(stages[0]) || grown.chooseBand() ? std::optional(grown) : std::nullopt;
  }

  std::optional<Band> chooseBand() const {
    if (std::optional<Band> band = chooseColumnBand())
      return band;
    int64_t weights = 0;
    for (const Stage &stage : stages) {
      // Each band reads all the weights.
      if (weightBytes(stage) > machine->l2 / 4)
        return std::nullopt;
      weights += weightBytes(stage);
    }
    return weights <= machine->l2 / 2 ? chooseRowBand() : std::nullopt;
  }

  const Machine *machine;
  // The root first.
  SmallVector<Stage> stages;

private:
  bool has(function_ref<bool(const Stage &)> property) const {
    return llvm::any_of(stages, property);
  }

  // Too little to share between threads.
  bool isSmall() const {
    return !has([](const Stage &stage) { return countPoints(stage) > 8192; }) &&
           ShapedType::isStaticShape(shape);
  }

  bool pays(const Stage &producer) const {
    const Stage &root = stages[0];
    if (isWinograd(root))
      return stages.size() == 1 && isWinogradPad(producer.pad);
    if (isWinograd(producer) || root.pad || stages.size() >= 24)
      return false;
    if (producer.last()->hasAttr(stagedAttrName))
      return true;
    auto isBatchedProduct = [](const Stage &stage) {
      return getProduct(stage) && !weightBytes(stage);
    };
    auto hasWeight = [](const Stage &stage) { return weightBytes(stage) > 0; };
    if (hasWeight(producer)) {
      // A product that stands alone splits more finely and prefetches better.
      if (has(isBatchedProduct) || llvm::count_if(stages, hasWeight) > 1)
        return false;
      if (nominalBytes(producer.result()) < machine->l2 / 4)
        return false;
    }
    if (has(hasWeight) && isBatchedProduct(producer))
      return false;
    if (hasWeight(root) && stages.size() == 1)
      return nominalBytes(producer.result()) >= std::max(2 * weightBytes(root), machine->l2 / 4);
    // What feeds a product behind a window is needed in step with that window alone.
    return isCopy(producer) || llvm::none_of(producer.result().getUsers(), [&](Operation *user) {
             return user->hasAttr(stagedAttrName) || llvm::any_of(stages, [&](const Stage &stage) {
                      return &stage != &root && stage.reduction == user && hasWeight(stage);
                    });
           });
  }

  // Winograd's input transform pads with zeros by itself.
  bool isWinogradPad(tensor::PadOp pad) const {
    if (!pad || !pad->hasOneUse() ||
        !matchPattern(pad.getConstantPaddingValue(), m_AnyZeroFloat()) ||
        *pad->user_begin() != stages[0].reduction)
      return false;
    Value source = pad.getSource();
    llvm::SmallBitVector padded = pad.getPaddedDims();
    return !padded.reset(padded.size() - 3).reset(padded.size() - 2).any() &&
           !matchPattern(source, m_Constant()) && !source.getDefiningOp<linalg::FillOp>() &&
           !source.getDefiningOp<tensor::EmptyOp>();
  }

  // The stage that reads `use` through a map that never runs backwards.
  const Stage *findUser(OpOperand &use) const {
    for (const Stage &stage : stages) {
      if (stage.pad == use.getOwner())
        return use.get().hasOneUse() && !use.get().getDefiningOp<tensor::PadOp>() ? &stage
                                                                                  : nullptr;
      for (linalg::GenericOp op : stage.generics()) {
        if (op != use.getOwner())
          continue;
        AffineMap map = op.getMatchingIndexingMap(&use);
        bool isForward = llvm::all_of(map.getResults(), [&](AffineExpr expression) {
          std::optional<LinearForm> form = LinearForm::of(expression, map.getNumDims());
          return form && llvm::all_of(form->factors, [](int64_t factor) { return factor >= 0; });
        });
        // Two users could need different parts.
        return op.isDpsInput(&use) && isForward &&
                       (use.get().hasOneUse() || map.isProjectedPermutation())
                   ? &stage
                   : nullptr;
      }
    }
    return nullptr;
  }

  // Carries `reach`, of a stage's result, over to one of its operands.
  static std::optional<Reach> follow(const Stage &user, OpOperand &use, Reach reach) {
    if (user.pad || !reach.axis)
      return reach;
    auto op = cast<linalg::GenericOp>(use.getOwner());
    unsigned loop = *reach.axis;
    SmallVector<int64_t> sizes = op.getStaticLoopRanges();
    Reach carried;
    for (auto [axis, expression] : llvm::enumerate(op.getMatchingIndexingMap(&use).getResults())) {
      LinearForm form = LinearForm::of(expression, sizes.size()).value_or(LinearForm());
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

  std::optional<unsigned> loopOf(const Stage &stage, unsigned axis) const {
    return reaches.at(stage.result())[axis].axis;
  }

  // Whether vectors lie along this axis in some stage.
  bool isColumn(unsigned axis) const {
    size_t rank = 0;
    for (const Stage &stage : stages)
      rank = std::max(rank, shapeOf(stage.result()).size());
    return has([&](const Stage &stage) {
      std::optional<unsigned> loop = loopOf(stage, axis);
      std::optional<Packing> packing = Packing::of(stage.reduction);
      if (packing || !loop)
        return loop && llvm::is_contained(packing->columns, *loop);
      linalg::GenericOp reduction = stage.reduction;
      bool isFold = reduction && !stage.pad && !getProduct(stage) && isLastAxisReduced(reduction);
      return !isFold && *loop + 1 == rank && shapeOf(stage.result()).size() == rank;
    });
  }

  static bool isLastAxisReduced(linalg::GenericOp op) {
    if (!op.getNumDpsInputs() || !op.getRank(op.getDpsInputOperand(0)))
      return false;
    AffineExpr last = op.getIndexingMapsArray()[0].getResults().back();
    return last == getAffineDimExpr(op.getNumLoops() - 1, op.getContext());
  }

  // Whether a product's right operand changes along this axis, so that rows cannot share it.
  bool isBatch(unsigned axis) const {
    return has([&](const Stage &stage) {
      std::optional<Product> product = getProduct(stage);
      std::optional<unsigned> loop = loopOf(stage, axis);
      return product && loop && usesLoop(product->right, *loop);
    });
  }

  bool hasWindow(unsigned axis) const {
    return has([&](const Stage &stage) { return reaches.at(stage.result())[axis].span > 1; });
  }

  // A leading size that is left open is a batch, and most often 1.
  bool isOpenBatch(unsigned axis) const {
    return axis == 0 && ShapedType::isDynamic(shape[0]) &&
           has([](const Stage &stage) { return shapeOf(stage.result()).size() > 2; });
  }
  int64_t likelySize(unsigned axis) const {
    return isOpenBatch(axis) ? 1 : sizeOrNominal(shape[axis]);
  }

  // The bytes of scratch memory.
  int64_t footprint(const Band &band) const {
    int64_t bytes = 0;
    for (const Stage &stage : llvm::drop_begin(stages)) {
      if (stage.result().hasOneUse() && isa<tensor::PadOp>(*stage.result().user_begin()))
        continue;
      SmallVector<int64_t> sizes(shapeOf(stage.result()));
      auto narrow = [&](unsigned axis, int64_t count) {
        if (const Reach &reach = reaches.at(stage.result())[axis]; reach.axis)
          sizes[*reach.axis] = reach.scale * (count - 1) + reach.span;
      };
      for (unsigned axis : band.outer)
        narrow(axis, 1);
      if (band.axis)
        narrow(*band.axis, band.limit);
      bytes += nominalCount(sizes) * getElementBytes(getElementTypeOrSelf(stage.result()));
    }
    return bytes;
  }

  // One panel at a time: of a product's staged operand, or of channels that an expanding
  // convolution hands to a depthwise one, where its weights are too many for bands of rows.
  std::optional<Band> chooseColumnBand() const {
    unsigned last = shape.size() - 1;
    if (stages.size() < 2 || !llvm::is_contained(axes, last))
      return std::nullopt;
    Band band{.axis = last, .isAligned = true};
    const Stage &source = stages.back();
    if (stages.size() == 2 && source.last()->hasAttr(stagedAttrName)) {
      band.limit = chooseUnpackedPanel(stages[0].reduction, *machine);
      band.outer =
          llvm::filter_to_vector(axes, [&](unsigned i) { return i != last && isBatch(i); });
      return band;
    }
    if (weightBytes(stages[0]) || weightBytes(source) <= machine->l2 / 4 || !stages[0].reduction ||
        hasWindow(last))
      return std::nullopt;
    for (const Stage &stage : stages) {
      std::optional<Packing> packing = Packing::of(stage.reduction);
      const Reach &reach = reaches.at(stage.result())[last];
      if (reach.scale != 1 ||
          (packing && (packing->columns.size() != 1 || packing->columns[0] != reach.axis)))
        return std::nullopt;
      for (linalg::GenericOp op : stage.generics())
        for (OpOperand *input : op.getDpsInputOperands())
          if (reaches.contains(input->get()) && reach.axis &&
              !op.getMatchingIndexingMap(input).getResultPosition(
                  getAffineDimExpr(*reach.axis, op.getContext())))
            return std::nullopt;
      if (stage.pad && reach.axis && tensor::PadOp(stage.pad).getPaddedDims()[*reach.axis])
        return std::nullopt;
      band.limit = std::lcm(band.limit, packing ? packing->panel : 1);
    }
    if (llvm::is_contained(axes, 0U) && shape.size() == 4 && !hasWindow(0) && !isColumn(0))
      band.outer = {0};
    return stages.size() <= 3 && hasWindowAnywhere() && footprint(band) <= machine->l2 / 2
               ? std::optional(band)
               : std::nullopt;
  }

  bool hasWindowAnywhere() const {
    return llvm::any_of(axes, [&](unsigned axis) { return hasWindow(axis); });
  }

  std::optional<Band> chooseRowBand() const {
    Band band;
    SmallVector<unsigned> rows;
    for (unsigned axis : axes)
      if (!isColumn(axis))
        (isBatch(axis) && !hasWindow(axis) ? band.outer : rows).push_back(axis);
    bool hasProduct = has([](const Stage &stage) { return getProduct(stage).has_value(); });
    bool isAttention =
        has([](const Stage &stage) { return getProduct(stage) && !weightBytes(stage); });
    int64_t budget = hasProduct || hasWindowAnywhere()
                         ? machine->l2 / 2
                         : machine->l1 / 2;

    for (unsigned axis : rows) {
      band.axis = axis;
      bool isLast = axis == rows.back() || hasWindow(axis);
      if (isLast || (!isOpenBatch(axis) && likelySize(axis) >= 8 && footprint(band) <= budget))
        break;
      band.outer.push_back(axis);
    }
    int64_t units = 1;
    for (unsigned axis : band.outer)
      units *= likelySize(axis);
    if (band.axis) {
      units *= likelySize(*band.axis);
      // Every band reads all the keys and values, and a few tiles of rows pay for that.
      int64_t least = isAttention ? 24 : 1,
              most = ShapedType::isDynamic(shape[*band.axis]) ? 256 : shape[*band.axis];
      for (band.limit = std::clamp<int64_t>(most, 1, 256);
           band.limit > least && footprint(band) > budget;)
        band.limit = band.limit * 7 / 8;
    }
    return units >= 4 || isSmall() || stages.size() == 1 ? std::optional(band) : std::nullopt;
  }

  ArrayRef<int64_t> shape;
  // The result's axes along which every stage can be cut.
  SmallVector<unsigned> axes;
  // For each stage's result, a reach for each axis of the group's result.
  DenseMap<Value, SmallVector<Reach>> reaches;
};

} // namespace

SmallVector<Group> formGroups(ArrayRef<Stage> stages, const Machine &machine) {
  DenseMap<Operation *, size_t> free;
  for (auto [number, stage] : llvm::enumerate(stages))
    free[stage.last()] = number;

  SmallVector<Group> groups;
  for (const Stage &root : llvm::reverse(stages)) {
    if (!free.erase(root.last()))
      continue;
    Candidate group(root, machine);
    // Latest first, so that each producer is tried once all its users have been.
    std::set<size_t, std::greater<>> producers;
    auto noteProducers = [&](const Stage &stage) {
      for (Operation *op :
           {stage.last(), stage.generics().empty() ? stage.last() : stage.generics()[0]})
        for (Value operand : op->getOperands())
          if (auto found = free.find(operand.getDefiningOp()); found != free.end())
            producers.insert(found->second);
    };
    noteProducers(root);
    while (!producers.empty()) {
      const Stage &producer = stages[producers.extract(producers.begin()).value()];
      if (std::optional<Candidate> grown = group.with(producer)) {
        group = std::move(*grown);
        free.erase(producer.last());
        noteProducers(producer);
      }
    }
    if (!isWinograd(root) && (group.stages.size() > 1 || root.pad))
      group.chooseBand().value_or(Band()).attach(root.last());
    groups.emplace_back(group.stages.rbegin(), group.stages.rend());
  }
  std::reverse(groups.begin(), groups.end());
  return groups;
}

} // namespace mlc
