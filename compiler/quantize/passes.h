// The `quantize` stage: gives each product the numbers that its plan names, and keeps the normal
// form.
#ifndef MLC_COMPILER_QUANTIZE_PASSES_H
#define MLC_COMPILER_QUANTIZE_PASSES_H

#include "compiler/options.h"
#include "compiler/support/model_info.h"
#include "compiler/target/machine.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

void addQuantizePasses(mlir::OpPassManager &pm, const Machine &machine, Precision precision,
                       ModelInfo &info);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZE_PASSES_H
