#include "compiler/kernels/form/bands.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/form/operands.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

// A shorter axis is walked one index at a time, and a later one is cut into bands.
constexpr int64_t leastBandedSize = 8;
// Taller bands amortise nothing more.
constexpr int64_t tallestBand = 256;
// Every band of attention reads all the keys and values, and four register tiles of rows pay for
// that.
constexpr int64_t leastQueries = 24;

class BandChooser {
public:
  BandChooser(const Cluster &cluster, const Machine &machine)
      : cluster(cluster), machine(machine), links(cluster.links), shape(cluster.shape),
        axes(cluster.axes) {}

  std::optional<Band> choose() const {
    if (std::optional<Band> band = chooseColumnBand())
      return band;
    int64_t weights = 0;
    for (const Link &link : links) {
      // Each band reads all the weights.
      if (weightBytes(link) > machine.l2 / 4)
        return std::nullopt;
      weights += weightBytes(link);
    }
    return weights <= machine.l2 / 2 ? chooseRowBand() : std::nullopt;
  }

private:
  // Whether a product's right operand changes along this axis, so that rows cannot share it.
  bool isBatch(unsigned axis) const {
    return cluster.has([&](const Link &link) {
      std::optional<MatrixProduct> product = link.product();
      std::optional<unsigned> loop = cluster.reachOf(link, axis).axis;
      return product && loop && product->right.uses(*loop);
    });
  }

  bool hasWindow(unsigned axis) const {
    return cluster.has([&](const Link &link) { return cluster.reachOf(link, axis).span > 1; });
  }

  // A leading size is a batch, unless it counts the queries that share attention's keys.
  bool isLeadingBatch(unsigned axis) const {
    return axis == 0 && (isBatch(0) || !cluster.has(isBatchedProduct)) &&
           cluster.has([](const Link &link) { return shapeOf(link.result()).size() > 2; });
  }
  int64_t likelySize(unsigned axis) const {
    return isLeadingBatch(axis) ? batchOrUsual(shape[axis]) : sizeOrNominal(shape[axis]);
  }

  // Whether so many indices to share make the chain no slower than its links would be alone, each
  // on all the cores.
  bool areEnough(int64_t units, bool overlap) const {
    // With fewer, two threads would be too uneven.
    constexpr int64_t leastUnits = 4;
    // Of starting a kernel whose code and operands are in other cores' caches.
    constexpr double cyclesPerKernel = 6000;
    if (units < leastUnits || !machine.isWide())
      return units >= leastUnits;
    double cycles = 0, saved = 0;
    for (const Link &link : links) {
      int64_t points = link.pad ? 0 : nominalCount(getStaticLoopSizes(link.generics().front()));
      double passing =
          static_cast<double>(nominalBytes(link.result())) / machine.sharedBytesPerCycle;
      cycles +=
          static_cast<double>(points) / (machine.lanes * machine.multipliesPerCycle) + passing;
      saved += &link == links.begin() ? 0 : cyclesPerKernel + passing / machine.cores;
    }
    // A window's rows are computed again on each side of a piece.
    int64_t most = llvm::divideCeilSigned(units, machine.cores) + (overlap ? 1 : 0);
    return cycles * static_cast<double>(most) / static_cast<double>(units) <=
           cycles / machine.cores + saved;
  }

  // The bytes of scratch memory.
  int64_t footprint(const Band &band) const {
    int64_t bytes = 0;
    for (const Link &link : llvm::drop_begin(links)) {
      if (link.result().hasOneUse() && isa<tensor::PadOp>(*link.result().user_begin()))
        continue;
      SmallVector<int64_t> sizes(shapeOf(link.result()));
      auto narrow = [&](unsigned axis, int64_t count) {
        if (const Reach &reach = cluster.reachOf(link, axis); reach.axis)
          sizes[*reach.axis] = reach.scale * (count - 1) + reach.span;
      };
      for (unsigned axis : band.outer)
        narrow(axis, 1);
      if (band.axis)
        narrow(*band.axis, band.limit);
      bytes += nominalCount(sizes) * getElementBytes(getElementTypeOrSelf(link.result()));
    }
    return bytes;
  }

  // Whether the root combines, column by column, the gates of a product that each fill panels.
  bool hasGatesInPanels(const Link &source, const Packing &packing) const {
    std::optional<unsigned> gates = findGateAxis(source.result());
    return gates && !source.isWinograd() && !links[0].reduction &&
           packing.columns == Loops{*gates, *gates + 1} &&
           cluster.reachOf(source, shape.size() - 1) == Reach{*gates + 1} &&
           shapeOf(source.result()).back() % packing.format.panel == 0 &&
           shape.back() == shapeOf(source.result()).back();
  }

  // Bands of one panel each.
  std::optional<Band> chooseColumnBand() const {
    unsigned last = shape.size() - 1;
    if (links.size() < 2 || !llvm::is_contained(axes, last))
      return std::nullopt;
    const Link &source = links.back();
    // A product's right factor is copied a panel at a time.
    if (links.size() == 2 && isFactorCopy(source))
      return Band{.axis = last,
                  .limit = chooseUnpackedPanel(links[0], machine),
                  .isAligned = true,
                  .outer = llvm::filter_to_vector<4>(
                      axes, [&](unsigned i) { return i != last && isBatch(i); })};
    // A recurrent cell takes a panel of each gate.
    if (std::optional<Packing> packing = Packing::of(source.reduction);
        links.size() == 2 && packing && hasGatesInPanels(source, *packing))
      return Band{.axis = last, .limit = packing->format.panel, .isAligned = true};
    return chooseChannelBand();
  }

  // An expanding convolution hands a panel of channels to a depthwise one, where its weights are
  // too many for bands of rows.
  std::optional<Band> chooseChannelBand() const {
    unsigned last = shape.size() - 1;
    Band band{.axis = last, .isAligned = true};
    const Link &source = links.back();
    if (weightBytes(links[0]) || weightBytes(source) <= machine.l2 / 4 || !links[0].reduction ||
        hasWindow(last))
      return std::nullopt;
    for (const Link &link : links) {
      std::optional<Packing> packing = Packing::of(link.reduction);
      const Reach &reach = cluster.reachOf(link, last);
      if (reach.scale != 1 ||
          (packing && (packing->columns.size() != 1 || packing->columns[0] != reach.axis)))
        return std::nullopt;
      for (linalg::GenericOp op : link.generics())
        for (OpOperand *input : op.getDpsInputOperands())
          if (cluster.computes(input->get()) && reach.axis &&
              !op.getMatchingIndexingMap(input).getResultPosition(
                  getAffineDimExpr(*reach.axis, op.getContext())))
            return std::nullopt;
      if (link.pad && reach.axis && tensor::PadOp(link.pad).getPaddedDims()[*reach.axis])
        return std::nullopt;
      band.limit = std::lcm(band.limit, packing ? packing->format.panel : 1);
    }
    if (llvm::is_contained(axes, 0U) && shape.size() == 4 && !hasWindow(0) && !cluster.isColumn(0))
      band.outer = {0};
    bool fillsCores =
        !machine.isWide() || areEnough(sizeOrNominal(shape[last]) / band.limit, /*overlap=*/false);
    return links.size() <= 3 && fillsCores && hasWindowAnywhere() &&
                   footprint(band) <= machine.l2 / 2
               ? std::optional(band)
               : std::nullopt;
  }

  bool hasWindowAnywhere() const {
    return llvm::any_of(axes, [&](unsigned axis) { return hasWindow(axis); });
  }

  // Walks the outer axes one index at a time, until one is found whose bands fit the cache.
  std::optional<Band> chooseRowBand() const {
    Band band;
    SmallVector<unsigned> rows;
    for (unsigned axis : axes) {
      if (cluster.isColumn(axis))
        continue;
      if (isBatch(axis) && !hasWindow(axis))
        band.outer.push_back(axis);
      else
        rows.push_back(axis);
    }
    // Products and windows need tall bands to share their loads. The rest only pass rows along.
    bool hasProduct = cluster.has([](const Link &link) { return link.product().has_value(); });
    int64_t budget = hasProduct || hasWindowAnywhere() ? machine.l2 / 2 : machine.l1 / 2;

    for (unsigned axis : rows) {
      band.axis = axis;
      bool isLast = axis == rows.back() || hasWindow(axis);
      if (isLast || (likelySize(axis) >= leastBandedSize && footprint(band) <= budget))
        break;
      band.outer.push_back(axis);
    }
    int64_t units = 1;
    for (unsigned axis : band.outer)
      units *= likelySize(axis);
    if (band.axis) {
      int64_t size = shape[*band.axis];
      units *= likelySize(*band.axis);
      int64_t least = cluster.has(isBatchedProduct) ? leastQueries : 1;
      band.limit =
          ShapedType::isDynamic(size) ? tallestBand : std::clamp<int64_t>(size, 1, tallestBand);
      while (band.limit > least && footprint(band) > budget)
        band.limit = band.limit * 7 / 8;
    }
    return areEnough(units, hasWindowAnywhere()) || cluster.isSmall() || links.size() == 1
               ? std::optional(band)
               : std::nullopt;
  }

  const Cluster &cluster;
  const Machine &machine;
  ArrayRef<Link> links;
  ArrayRef<int64_t> shape;
  ArrayRef<unsigned> axes;
};

} // namespace

std::optional<Band> chooseBand(const Cluster &cluster, const Machine &machine) {
  return BandChooser(cluster, machine).choose();
}

} // namespace mlc
