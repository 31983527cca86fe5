#include "compiler/weights/format.h"

#include "compiler/quantized/view.h"
#include "compiler/support/invariant.h"
#include "compiler/weights/codecs.h"

using namespace mlir;

namespace mlc {

std::optional<Blocks> Blocks::of(BlocksAttr attribute) {
  if (!attribute)
    return std::nullopt;
  return Blocks{.bits = attribute.getBits(),
                .terms = attribute.getTerms(),
                .scale = attribute.getScale(),
                .zero = attribute.getZero(),
                .fixedZero = attribute.getFixedZero(),
                .leastCode = attribute.getLeastCode(),
                .isRotated = attribute.getIsRotated()};
}

BlocksAttr Blocks::toAttr() const {
  return BlocksAttr::get(scale.getContext(), bits, terms, scale, zero, fixedZero, leastCode,
                         isRotated);
}

BlockLayout Blocks::layOut(int64_t panel) const {
  return {panel, bits, terms, getNumberKind(scale),
          zero ? std::optional(getNumberKind(zero)) : std::nullopt};
}

double Blocks::zeroUnit() const {
  return zero ? 1 / static_cast<double>(layOut(1).zeroParts()) : static_cast<double>(fixedZero);
}

BlockLayout Format::getBlockLayout() const {
  return expect(blocks, "the format has blocks").layOut(panel);
}

Format Format::of(FormatAttr attribute) {
  return {.encoding = attribute.getEncoding(),
          .element = attribute.getElement(),
          .panel = attribute.getPanel(),
          .terms = attribute.getTerms(),
          .lanes = attribute.getLanes(),
          .winogradTile = attribute.getWinogradTile(),
          .prunedRows = attribute.getPrunedRows(),
          .prunedDepth = attribute.getPrunedDepth(),
          .crossedDepth = attribute.getCrossedDepth(),
          .blocks = Blocks::of(attribute.getBlocks())};
}

FormatAttr Format::toAttr() const {
  return FormatAttr::get(element.getContext(), encoding, element, panel, terms, lanes, winogradTile,
                         prunedRows, prunedDepth, crossedDepth,
                         blocks ? blocks->toAttr() : nullptr);
}

const Codec &Codec::of(Encoding encoding) {
  switch (encoding) {
  case Encoding::Panels:
    return getPanelsCodec();
  case Encoding::Bf16Pairs:
    return getBf16PairsCodec();
  case Encoding::Winograd:
    return getWinogradCodec();
  case Encoding::Pruned:
    return getPrunedCodec();
  case Encoding::Blocks:
    return getBlocksCodec();
  case Encoding::Crossed:
    return getCrossedCodec();
  }
  llvm::report_fatal_error("an encoding has no codec");
}

Value Codec::load(KernelBuilder &, const Format &format, Address, const Index &, Type) const {
  llvm::report_fatal_error("a tile cannot load " + stringifyEnum(format.encoding) + " weights");
}

RankedTensorType Codec::getTableType(const Format &format, int64_t columns, int64_t depth) const {
  return RankedTensorType::get({llvm::divideCeilSigned(columns, format.panel), depth / format.terms,
                                format.panel, format.terms},
                               format.element);
}

Value Codec::lookUp(ImplicitLocOpBuilder &, const Format &format, Value, Value, Value, Type) const {
  llvm::report_fatal_error(stringifyEnum(format.encoding) + " weights cannot be looked up");
}

} // namespace mlc
