#include "compiler/weights/format.h"

#include "compiler/weights/codecs.h"

using namespace mlir;

namespace mlc {

Format Format::of(FormatAttr attribute) {
  return {.encoding = attribute.getEncoding(),
          .element = attribute.getElement(),
          .panel = attribute.getPanel(),
          .terms = attribute.getTerms(),
          .lanes = attribute.getLanes(),
          .winogradTile = attribute.getWinogradTile(),
          .prunedRows = attribute.getPrunedRows(),
          .prunedDepth = attribute.getPrunedDepth()};
}

FormatAttr Format::toAttr() const {
  return FormatAttr::get(element.getContext(), encoding, element, panel, terms, lanes, winogradTile,
                         prunedRows, prunedDepth);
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
  }
  llvm::report_fatal_error("an encoding has no codec");
}

Value Codec::load(KernelBuilder &, const Format &format, Address, const Index &, Type) const {
  llvm::report_fatal_error("a tile cannot load " + stringifyEnum(format.encoding) + " weights");
}

Value Codec::lookUp(ImplicitLocOpBuilder &, const Format &format, Value, Value, Value, Type) const {
  llvm::report_fatal_error(stringifyEnum(format.encoding) + " weights cannot be looked up");
}

} // namespace mlc
