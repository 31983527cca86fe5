// The steps of the quantize stage. Each gives products the numbers that their plans name.
#ifndef MLC_COMPILER_QUANTIZE_STEPS_H
#define MLC_COMPILER_QUANTIZE_STEPS_H

#include "compiler/options.h"
#include "compiler/support/model_info.h"
#include "compiler/target/machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// From f32 to bf16 or int8.
void narrowProducts(mlir::func::FuncOp function, const Machine &machine);

// From activations of bytes to ones of 16 bits, or from unsigned bytes to signed ones.
void recodeActivations(mlir::func::FuncOp function, const Machine &machine);

// Stores each f32 state that grows, and that only attention reads, in bf16 if that is the
// precision, and else in f16.
void narrowCaches(mlir::ModuleOp module, Precision precision, ModelInfo &info);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZE_STEPS_H
