#include "compiler/kernels/form/bands.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/form/operands.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

class BandChooser {
public:
  BandChooser(const Cluster &cluster, const Machine &machine)
      : cluster(cluster), machine(machine), stages(cluster.stages), shape(cluster.shape),
        axes(cluster.axes) {}

  std::optional<Band> choose() const {
    if (std::optional<Band> band = chooseColumnBand())
      return band;
    int64_t weights = 0;
    for (const Stage &stage : stages) {
      // Each band reads all the weights.
      if (weightBytes(stage) > machine.l2 / 4)
        return std::nullopt;
      weights += weightBytes(stage);
    }
    return weights <= machine.l2 / 2 ? chooseRowBand() : std::nullopt;
  }

private:
  // Whether a product's right operand changes along this axis, so that rows cannot share it.
  bool isBatch(unsigned axis) const {
    return cluster.has([&](const Stage &stage) {
      std::optional<Product> product = getProduct(stage);
      std::optional<unsigned> loop = cluster.reachOf(stage, axis).axis;
      return product && loop && usesLoop(product->right, *loop);
    });
  }

  bool hasWindow(unsigned axis) const {
    return cluster.has([&](const Stage &stage) { return cluster.reachOf(stage, axis).span > 1; });
  }

  // A leading size that is left open is a batch, and most often 1, unless it counts the queries
  // that share attention's keys.
  bool isOpenBatch(unsigned axis) const {
    return axis == 0 && ShapedType::isDynamic(shape[0]) &&
           (isBatch(0) || !cluster.has(isBatchedProduct)) &&
           cluster.has([](const Stage &stage) { return shapeOf(stage.result()).size() > 2; });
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
        if (const Reach &reach = cluster.reachOf(stage, axis); reach.axis)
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

  // Whether the root combines, column by column, the gates of a product that each fill panels.
  bool hasGatesInPanels(const Stage &source, const Packing &packing) const {
    std::optional<unsigned> gates = findGateAxis(source.result());
    return gates && !packing.winograd && !stages[0].reduction &&
           packing.columns == SmallVector<unsigned>{*gates, *gates + 1} &&
           cluster.reachOf(source, shape.size() - 1) == Reach{*gates + 1} &&
           shapeOf(source.result()).back() % packing.panel == 0 &&
           shape.back() == shapeOf(source.result()).back();
  }

  // One panel at a time: of a product's staged operand, of each of its gates, or of channels that
  // an expanding convolution hands to a depthwise one, where its weights are too many for bands of
  // rows.
  std::optional<Band> chooseColumnBand() const {
    unsigned last = shape.size() - 1;
    if (stages.size() < 2 || !llvm::is_contained(axes, last))
      return std::nullopt;
    Band band{.axis = last, .isAligned = true};
    const Stage &source = stages.back();
    if (stages.size() == 2 && isStaged(source)) {
      band.limit = chooseUnpackedPanel(stages[0].reduction, machine);
      band.outer =
          llvm::filter_to_vector(axes, [&](unsigned i) { return i != last && isBatch(i); });
      return band;
    }
    if (std::optional<Packing> packing = Packing::of(source.reduction);
        stages.size() == 2 && packing && hasGatesInPanels(source, *packing)) {
      band.limit = packing->panel;
      return band;
    }
    if (weightBytes(stages[0]) || weightBytes(source) <= machine.l2 / 4 || !stages[0].reduction ||
        hasWindow(last))
      return std::nullopt;
    for (const Stage &stage : stages) {
      std::optional<Packing> packing = Packing::of(stage.reduction);
      const Reach &reach = cluster.reachOf(stage, last);
      if (reach.scale != 1 ||
          (packing && (packing->columns.size() != 1 || packing->columns[0] != reach.axis)))
        return std::nullopt;
      for (linalg::GenericOp op : stage.generics())
        for (OpOperand *input : op.getDpsInputOperands())
          if (cluster.computes(input->get()) && reach.axis &&
              !op.getMatchingIndexingMap(input).getResultPosition(
                  getAffineDimExpr(*reach.axis, op.getContext())))
            return std::nullopt;
      if (stage.pad && reach.axis && tensor::PadOp(stage.pad).getPaddedDims()[*reach.axis])
        return std::nullopt;
      band.limit = std::lcm(band.limit, packing ? packing->panel : 1);
    }
    if (llvm::is_contained(axes, 0U) && shape.size() == 4 && !hasWindow(0) && !cluster.isColumn(0))
      band.outer = {0};
    return stages.size() <= 3 && hasWindowAnywhere() && footprint(band) <= machine.l2 / 2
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
      if (!cluster.isColumn(axis))
        (isBatch(axis) && !hasWindow(axis) ? band.outer : rows).push_back(axis);
    bool hasProduct = cluster.has([](const Stage &stage) { return getProduct(stage).has_value(); });
    bool isAttention = cluster.has(isBatchedProduct);
    int64_t budget = hasProduct || hasWindowAnywhere() ? machine.l2 / 2 : machine.l1 / 2;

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
    return units >= 4 || cluster.isSmall() || stages.size() == 1 ? std::optional(band)
                                                                 : std::nullopt;
  }

  const Cluster &cluster;
  const Machine &machine;
  ArrayRef<Stage> stages;
  ArrayRef<int64_t> shape;
  ArrayRef<unsigned> axes;
};

} // namespace

std::optional<Band> chooseBand(const Cluster &cluster, const Machine &machine) {
  return BandChooser(cluster, machine).choose();
}

} // namespace mlc
