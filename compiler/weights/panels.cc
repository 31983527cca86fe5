// The weight's own numbers, whether f32, f16, bf16 or integers, as
// [batch][panels][depth / terms][the panel's columns][terms]. The last panel is filled up. An f32
// weight whose numbers are all f16 may be halved to that.
#include "compiler/constants/constants.h"
#include "compiler/emit/fast_math.h"
#include "compiler/emit/memory.h"
#include "compiler/weights/codecs.h"
#include "compiler/weights/rearrange.h"
#include "compiler/weights/scan.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace mlc {

namespace {

std::vector<uint16_t> narrowAll(const Weight &weight) {
  constexpr size_t run = 1 << 16;
  std::vector<uint16_t> halves(weight.bytes.size() / sizeof(float));
  shareOutInWaves(static_cast<int64_t>(llvm::divideCeil(halves.size(), run)),
                  std::ssize(weight.bytes), weight.release, [&](size_t task) {
                    for (size_t i = task * run, end = std::min(i + run, halves.size()); i < end;
                         ++i)
                      halves[i] = narrowExactly(llvm::support::endian::read<float>(
                          &weight.bytes[i * sizeof(float)], llvm::endianness::little));
                  });
  return halves;
}

// Undoes the halving, if there was one.
Value widen(ImplicitLocOpBuilder &b, Value stored, const Format &format, Type as) {
  if (!format.element.isF16() || !as.isF32())
    return stored;
  return arith::ExtFOp::create(b, like(stored, as), stored);
}

class PanelsCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    return countPanelElements(weight, format.panel) * getElementBytes(format.element);
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    WeightView view = WeightView::of(weight);
    std::vector<uint16_t> halves;
    if (weight.elementBytes != getElementBytes(format.element)) {
      halves = narrowAll(weight);
      view.data = reinterpret_cast<const char *>(halves.data());
      view.elementBytes = sizeof(uint16_t);
    }
    copyToPanels(view, format.panel, format.terms, out);
  }

  Value load(KernelBuilder &b, const Format &format, Address address, const Index &,
             Type as) const override {
    auto count = static_cast<int>(b.machine.lanes * format.terms);
    return widen(
        b,
        mlc::load(b, address, format.element, Lanes::all(count), getElementBytes(format.element)),
        format, as);
  }

  Value lookUp(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column, Value term,
               Type as) const override {
    return widen(
        b, extractFromPanels(b, format, table, column, term, b.getAffineDimExpr(0) % format.panel),
        format, as);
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
