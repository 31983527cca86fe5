#include "compiler/kernels/form/weights.h"

#include "compiler/constants/constants.h"
#include "compiler/constants/lookups.h"
#include "compiler/quantized/expand.h"
#include "compiler/quantized/view.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

static Weight viewWeightOf(linalg::GenericOp product, const Packing &packing) {
  // Winograd's depth is the input channels alone, and its taps are a batch.
  unsigned loops = product.getNumLoops();
  unsigned firstOfDepth = Plan::isWinograd(product) ? loops - 1 : product.getNumParallelLoops();
  Loops batch = without(llvm::to_vector(llvm::seq(firstOfDepth)), packing.columns);
  Loops depth = llvm::to_vector<4>(llvm::seq(firstOfDepth, loops));
  return viewWeight({product.getDpsInputOperand(packing.operand)}, batch, depth, packing.columns);
}

Value packWeight(linalg::GenericOp product, const Packing &packing, WeightPacker &packer) {
  return packer.pack({product.getDpsInputOperand(packing.operand)}, viewWeightOf(product, packing),
                     packing.format);
}

namespace {

// Where an element that is looked up lies in the weight of a product.
struct Place {
  Value column, term;
};

class Table {
public:
  Table(linalg::GenericOp product, const Packing &packing, WeightPacker &packer)
      : product(product), packing(packing), packer(packer),
        weight{product.getDpsInputOperand(packing.operand)} {}

  void redirectStored() {
    if (product.getRank(weight.operand) != 2 || product.getNumReductionLoops() != 1)
      return;
    unsigned columnAxis = weight.map().getDimPosition(0) == packing.columns[0] ? 0 : 1;
    redirectLookups(*weight.operand, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
      return read(b, {indices[columnAxis], indices[1 - columnAxis]});
    });
  }

  // A model dequantises its table apart from its weight, so the two are compared number by number.
  void redirectQuantized(tensor::ExtractOp lookup) {
    auto source = lookup.getTensor().getDefiningOp<QuantizedOp>();
    ArrayRef<int64_t> shape = source.getType().getShape();
    auto axes = static_cast<unsigned>(shape.size());
    if (axes < 2 || lookup.getType() != weight.element() ||
        viewQuantized(source, AffineMap::getMultiDimIdentityMap(axes, source.getContext()), shape,
                      {0}, llvm::to_vector(llvm::seq(1U, axes))) != *view().quantized)
      return;
    ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
    Value term = lookup.getIndices()[1];
    for (auto [index, size] : llvm::drop_begin(llvm::zip_equal(lookup.getIndices(), shape), 2))
      term = arith::AddIOp::create(
          b, arith::MulIOp::create(b, term, arith::ConstantIndexOp::create(b, size)), index);
    lookup.replaceAllUsesWith(read(b, {lookup.getIndices()[0], term}));
    lookup.erase();
  }

private:
  Weight view() const { return viewWeightOf(product, packing); }

  Value read(ImplicitLocOpBuilder &b, Place place) {
    const Codec &codec = Codec::of(packing.format.encoding);
    if (!table) {
      Value packed = packWeight(product, packing, packer);
      OpBuilder outside(packed.getDefiningOp());
      Weight sizes = view();
      table = createConstant(
          outside, packed.getLoc(),
          codec.getTableType(packing.format, countPoints(sizes.columns), countPoints(sizes.depth)),
          getStoredBytes(packed));
    }
    return codec.lookUp(b, packing.format, table, place.column, place.term, weight.element());
  }

  linalg::GenericOp product;
  const Packing &packing;
  WeightPacker &packer;
  Factor weight;
  Value table;
};

} // namespace

void lookUpInPackedWeights(Block &block, ArrayRef<Link> links, WeightPacker &packer) {
  // By the address of their codes.
  DenseMap<const char *, SmallVector<tensor::ExtractOp>> quantizedLookups;
  block.walk([&](tensor::ExtractOp lookup) {
    if (auto source = lookup.getTensor().getDefiningOp<QuantizedOp>())
      quantizedLookups[getFieldBytes(source.getCode()).data()].push_back(lookup);
  });
  for (const Link &link : links) {
    std::optional<Packing> packing = Packing::of(link.reduction);
    if (!packing || packing->columns.size() != 1 ||
        (packing->format.blocks && packing->format.blocks->isRotated))
      continue;
    Table table(link.reduction, *packing, packer);
    auto quantized = link.reduction->getOperand(packing->operand).getDefiningOp<QuantizedOp>();
    if (!quantized)
      table.redirectStored();
    else if (quantized.getType().getRank() ==
             1 + linalg::GenericOp(link.reduction).getNumReductionLoops())
      for (tensor::ExtractOp lookup :
           std::exchange(quantizedLookups[getFieldBytes(quantized.getCode()).data()], {}))
        table.redirectQuantized(lookup);
  }
  for (Operation &op : llvm::make_early_inc_range(block))
    expandQuantizedLookups(&op);
}

} // namespace mlc
