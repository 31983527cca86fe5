// Sees an mlc.quantized as the weight of a product.
#ifndef MLC_COMPILER_QUANTIZED_VIEW_H
#define MLC_COMPILER_QUANTIZED_VIEW_H

#include "compiler/constants/constants.h"
#include "compiler/product/product.h"
#include "compiler/quantized/matrix.h"

namespace mlc {

// A block's terms come in multiples of this, so that 4-bit codes fill words.
constexpr int64_t blockMultiple = 8;

inline bool isQuantized(mlir::Value tensor) { return tensor.getDefiningOp<QuantizedOp>(); }
// A constant that a product can pack.
inline bool isWeight(mlir::Value tensor) { return isStoredConstant(tensor) || isQuantized(tensor); }

NumberKind getNumberKind(mlir::Type number);
llvm::ArrayRef<char> getFieldBytes(FieldAttr field);

// `map` reads the constant from loops of the given sizes. `columns` and `depth` are each walked in
// row-major order. Nothing unless the zero and the scale stay the same through blocks of the depth.
std::optional<QuantizedMatrix> viewQuantized(QuantizedOp weight, mlir::AffineMap map,
                                             llvm::ArrayRef<int64_t> sizes,
                                             llvm::ArrayRef<unsigned> columns,
                                             llvm::ArrayRef<unsigned> depth);

// See releaseMappedPages in constants.h.
void releaseMappedPages(const QuantizedMatrix &matrix);

// Whether the kernels for weights in blocks can compute a product: it has no window, and sums
// floating-point numbers in f32.
bool suitsBlocks(const MatrixProduct &layer);

// The weight of a product that suits blocks, with all of its parallel loops as columns.
std::optional<QuantizedMatrix> viewQuantized(const MatrixProduct &layer);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZED_VIEW_H
