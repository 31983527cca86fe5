// bf16 that is widened in registers: a bf16 weight with no dot instruction, or a halved f32 weight,
// whose lower halves are all zero. The layout is that of plain panels, except that the columns of
// each two vectors take turns, so that one load and one instruction each yield both.
#include "compiler/emit/memory.h"
#include "compiler/weights/codecs.h"
#include "compiler/weights/rearrange.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

namespace {

constexpr int64_t bf16Bytes = 2;

AffineExpr placeInPanel(const Format &format, AffineExpr column) {
  int64_t pair = 2 * format.lanes;
  AffineExpr half = column.floorDiv(format.lanes) % 2;
  return (column % format.panel).floorDiv(pair) * pair + column % format.lanes * 2 + half;
}

void pairColumns(WeightView &view, const Format &format) {
  auto places = llvm::map_to_vector(llvm::seq(format.panel), [&](int64_t column) {
    AffineExpr place =
        placeInPanel(format, getAffineConstantExpr(column, format.element.getContext()));
    return cast<AffineConstantExpr>(place).getValue();
  });
  std::vector<int64_t> paired(llvm::alignTo(view.columns.size(), format.panel));
  for (int64_t column = 0; column < std::ssize(view.columns); ++column)
    paired[column / format.panel * format.panel + places[column % format.panel]] =
        view.columns[column];
  view.columns = std::move(paired);
}

void keepUpperHalves(WeightView &view) {
  view.data += bf16Bytes;
  view.elementBytes = bf16Bytes;
  for (std::vector<int64_t> *offsets : {&view.batch, &view.depth, &view.columns})
    for (int64_t &offset : *offsets)
      offset *= 2;
}

class Bf16PairsCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    return countPanelElements(weight, format.panel) * bf16Bytes;
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    WeightView view = WeightView::of(weight);
    pairColumns(view, format);
    if (weight.elementBytes != bf16Bytes)
      keepUpperHalves(view);
    copyToPanels(view, format.panel, /*terms=*/1, out);
  }

  Value load(KernelBuilder &b, const Format &, Address address, const Index &vector,
             Type as) const override {
    int lanes = b.machine.lanes;
    Index half = vector % 2;
    Value words = mlc::load(b, b.advance(address, half * (-bf16Bytes * lanes)), b.getI32Type(),
                            Lanes::all(lanes), 2 * bf16Bytes);
    auto type = cast<VectorType>(words.getType());
    // The wanted half moves up, where it is an f32 once the other is cleared.
    Value distance = b.createOrFold<arith::TruncIOp>(b.getI32Type(), b.i64((1 - half) * 16));
    words = b.createOrFold<arith::ShLIOp>(words, b.splat(distance, lanes));
    if (as.isF32())
      words = arith::AndIOp::create(b, words, b.number(type, -0x10000));
    else
      words = arith::TruncIOp::create(b, type.clone(b.getI16Type()),
                                      arith::ShRUIOp::create(b, words, b.number(type, 16)));
    return arith::BitcastOp::create(b, type.clone(as), words);
  }

  Value lookUp(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column, Value term,
               Type as) const override {
    Value element = extractFromPanels(b, format, table, column, term,
                                      placeInPanel(format, b.getAffineDimExpr(0)));
    return as.isF32() ? arith::ExtFOp::create(b, as, element) : element;
  }
};

} // namespace

const Codec &getBf16PairsCodec() {
  static const Bf16PairsCodec codec;
  return codec;
}

} // namespace mlc
