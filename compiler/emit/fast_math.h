// Vector forms of the floating-point operations that LLVM lowers slowly. Each takes scalars or
// vectors, and treats infinities and NaN as the plain operation does.
#ifndef MLC_COMPILER_EMIT_FAST_MATH_H
#define MLC_COMPILER_EMIT_FAST_MATH_H

#include "compiler/emit/builder.h"

namespace mlc {

// `element`, in as many lanes as `value` has.
mlir::Type like(mlir::Value value, mlir::Type element);

// Coefficients start with the constant term.
mlir::Value polynomial(KernelBuilder &b, mlir::Value x, llvm::ArrayRef<double> coefficients);

// `x * y + z`, fused where the machine can.
mlir::Value multiplyAdd(KernelBuilder &b, mlir::Value x, mlir::Value y, mlir::Value z);

// NaN if either operand is. Between +0 and -0 they return either.
mlir::Value fastMaximum(KernelBuilder &b, mlir::Value x, mlir::Value y);
mlir::Value fastMinimum(KernelBuilder &b, mlir::Value x, mlir::Value y);

// On f32, with a relative error under 5e-7. An exp below 2e-38 is 0.
mlir::Value fastExp(KernelBuilder &b, mlir::Value x);
mlir::Value fastTanh(KernelBuilder &b, mlir::Value x);
mlir::Value fastErf(KernelBuilder &b, mlir::Value x);

// Exact conversions between f32 and bf16, rounding to even.
mlir::Value widenBf16(KernelBuilder &b, mlir::Value x);
mlir::Value narrowToBf16(KernelBuilder &b, mlir::Value x);

// From f16, bf16, or f32 itself.
mlir::Value widenToF32(KernelBuilder &b, mlir::Value x);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_FAST_MATH_H
