// The weight's own numbers, whether f32, f16, bf16 or integers, as
// [batch][panels][depth / terms][the panel's columns][terms]. The last panel is filled up.
#include "compiler/constants/constants.h"
#include "compiler/emit/memory.h"
#include "compiler/weights/codecs.h"
#include "compiler/weights/rearrange.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {

namespace {

class PanelsCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    return countPanelElements(weight, format.panel) * weight.elementBytes;
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    copyToPanels(WeightView::of(weight), format.panel, format.terms, out);
  }

  Value load(KernelBuilder &b, const Format &format, Address address, const Index &,
             Type) const override {
    auto count = static_cast<int>(b.machine.lanes * format.terms);
    return mlc::load(b, address, format.element, Lanes::all(count),
                     getElementBytes(format.element));
  }

  Value lookUp(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column, Value term,
               Type) const override {
    return extractFromPanels(b, format, table, column, term, b.getAffineDimExpr(0) % format.panel);
  }
};

} // namespace

const Codec &getPanelsCodec() {
  static const PanelsCodec codec;
  return codec;
}

Value extractFromPanels(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column,
                        Value term, AffineExpr place) {
  AffineExpr n = b.getAffineDimExpr(0), k = b.getAffineDimExpr(1);
  SmallVector<Value> indices;
  for (AffineExpr index :
       {n.floorDiv(format.panel), k.floorDiv(format.terms), place, k % format.terms})
    indices.push_back(affine::expandAffineExpr(b, b.getLoc(), index, {column, term}, {}));
  return tensor::ExtractOp::create(b, table, indices);
}

} // namespace mlc
