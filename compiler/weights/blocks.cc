// Codes of 4 or 8 bits with a scale and a zero for each block of terms, as block_layout.h lays them
// out. Their micro-kernel has loads of its own.
#include "compiler/quantized/expand.h"
#include "compiler/support/invariant.h"
#include "compiler/weights/balance.h"
#include "compiler/weights/block_packing.h"
#include "compiler/weights/codecs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {
namespace {

class BlocksCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    return countPoints(weight.batch) *
           llvm::divideCeilSigned(countPoints(weight.columns), format.panel) *
           format.getBlockLayout().panelBytes(countPoints(weight.depth));
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    Blocks blocks = expect(format.blocks, "the format has blocks");
    BlockLayout layout = blocks.layOut(format.panel);
    if (weight.quantized)
      return copyToBlocks(*weight.quantized, countPoints(weight.batch), blocks.leastCode, layout,
                          weight.release, out);
    WeightView view = WeightView::of(weight);
    roundToBlocks(view, weight.kind,
                  blocks.isBalanced() ? findBalance(view, weight.kind) : std::vector<float>(),
                  blocks.isRotated, layout, out);
  }

  RankedTensorType getTableType(const Format &format, int64_t columns,
                                int64_t depth) const override {
    return RankedTensorType::get(
        {llvm::divideCeilSigned(columns, format.panel),
         format.getBlockLayout().panelBytes(depth) / BlockLayout::wordBytes},
        format.element);
  }

  Value lookUp(ImplicitLocOpBuilder &b, const Format &format, Value table, Value column, Value term,
               Type as) const override {
    Blocks blocks = expect(format.blocks, "the format has blocks");
    BlockLayout layout = blocks.layOut(format.panel);
    AffineExpr n = b.getAffineDimExpr(0), k = b.getAffineDimExpr(1), place = n % format.panel;
    AffineExpr record = k.floorDiv(layout.terms) * layout.recordBytes();
    auto read = [&](AffineExpr byte, AffineExpr bit, Type number) {
      return extractNumber(b, table, {n.floorDiv(format.panel), (record + byte) * 8 + bit},
                           {column, term}, number);
    };
    auto readParameter = [&](int64_t offset, Type number) {
      return read(b.getAffineConstantExpr(offset), place * number.getIntOrFloatBitWidth(), number);
    };

    AffineExpr step = (k % layout.terms).floorDiv(layout.stepTerms());
    AffineExpr half = (k % layout.stepTerms()).floorDiv(BlockLayout::wordBytes);
    Value code = read(layout.codesOffset() + step * layout.stepBytes() +
                          place * BlockLayout::wordBytes + k % BlockLayout::wordBytes,
                      half * 4, b.getIntegerType(layout.bits, /*isSigned=*/false));
    Value zero = arith::ConstantOp::create(b, b.getFloatAttr(b.getF32Type(), blocks.zeroUnit()));
    if (blocks.zero)
      zero = arith::MulFOp::create(b, readParameter(layout.zerosOffset(), blocks.zero), zero);
    return dequantize(b, code, zero, readParameter(0, blocks.scale), as);
  }
};

} // namespace

const Codec &getBlocksCodec() {
  static const BlocksCodec codec;
  return codec;
}

} // namespace mlc
