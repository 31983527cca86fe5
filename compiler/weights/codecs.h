// The encodings, each in a file of its own.
#ifndef MLC_COMPILER_WEIGHTS_CODECS_H
#define MLC_COMPILER_WEIGHTS_CODECS_H

#include "compiler/weights/format.h"

namespace mlc {

const Codec &getPanelsCodec();
const Codec &getBf16PairsCodec();
const Codec &getWinogradCodec();
const Codec &getPrunedCodec();
const Codec &getBlocksCodec();
const Codec &getCrossedCodec();

// The element of `table` (see Codec::getTableType) for a column that has the place `place` in its
// panel. `place` is an expression of the column, which is dimension 0.
mlir::Value extractFromPanels(mlir::ImplicitLocOpBuilder &b, const Format &format,
                              mlir::Value table, mlir::Value column, mlir::Value term,
                              mlir::AffineExpr place);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_CODECS_H
