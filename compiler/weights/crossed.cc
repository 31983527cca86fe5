// An f32 weight for a crossed product, in the layout of crossed_layout.h.
#include "compiler/weights/codecs.h"
#include "compiler/weights/crossed_packing.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {

namespace {

int64_t countBytes(const CrossedLayout &layout, int64_t columns) {
  return layout.factorBytes() + llvm::divideCeilSigned(columns, layout.panel) * layout.panelBytes();
}

class CrossedCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    return countBytes(format.getCrossedLayout(), countPoints(weight.columns));
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    packCrossed(weight, format.getCrossedLayout(), out);
  }

  RankedTensorType getTableType(const Format &format, int64_t columns, int64_t) const override {
    return RankedTensorType::get(countBytes(format.getCrossedLayout(), columns) / floatBytes,
                                 format.element);
  }

  // The scales are powers of two, so they give the element back exactly.
  Value lookUp(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column, Value term,
               Type) const override {
    CrossedLayout layout = format.getCrossedLayout();
    AffineExpr n = b.getAffineDimExpr(0), k = b.getAffineDimExpr(1);
    auto read = [&](AffineExpr index) -> Value {
      return tensor::ExtractOp::create(
          b, table, affine::expandAffineExpr(b, b.getLoc(), index, {column, term}, {}));
    };
    AffineExpr first = n.floorDiv(layout.panel) * (layout.panelBytes() / floatBytes) +
                       n % layout.panel + layout.factorBytes() / floatBytes;
    AffineExpr line = k + CrossedLayout::FirstTerm;
    Value ofTerm = arith::MulFOp::create(b, read(first + line * layout.panel), read(k));
    return arith::MulFOp::create(b, ofTerm, read(first + CrossedLayout::Scales * layout.panel));
  }
};

} // namespace

const Codec &getCrossedCodec() {
  static const CrossedCodec codec;
  return codec;
}

} // namespace mlc
