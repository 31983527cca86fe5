// Vector forms of functions of f32 whose results are often floored or compared, so that their last
// bit matters. They compute in f64, and err by less than 0.51 units in the last place. Each takes
// scalars or vectors, and treats zeros, infinities and NaN as C's function does.
#ifndef MLC_COMPILER_EMIT_WIDE_MATH_H
#define MLC_COMPILER_EMIT_WIDE_MATH_H

#include "compiler/emit/builder.h"

namespace mlc {

// The natural logarithm times `factor`.
mlir::Value fastLog(KernelBuilder &b, mlir::Value x, double factor = 1);
mlir::Value fastLog1p(KernelBuilder &b, mlir::Value x);
mlir::Value fastExpm1(KernelBuilder &b, mlir::Value x);
mlir::Value fastPow(KernelBuilder &b, mlir::Value x, mlir::Value y);
mlir::Value fastSin(KernelBuilder &b, mlir::Value x);
mlir::Value fastCos(KernelBuilder &b, mlir::Value x);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_WIDE_MATH_H
