// Attention in kernels of its own, which never hold more than a chunk of its scores.
#ifndef MLC_COMPILER_ATTENTION_PASSES_H
#define MLC_COMPILER_ATTENTION_PASSES_H

#include "compiler/options.h"
#include "compiler/support/explainer.h"
#include "compiler/target/machine.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// The `attention` stage. What it does not recognise is left to the dense kernels.
void addAttentionFormationPasses(mlir::OpPassManager &pm, const Machine &machine,
                                 Precision precision, const Explainer &explainer);

// Part of the `generate` stage.
void addAttentionGenerationPasses(mlir::OpPassManager &pm, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_PASSES_H
