// The two stages that turn linalg operations into generated kernels.
#ifndef MLC_COMPILER_KERNELS_PASSES_H
#define MLC_COMPILER_KERNELS_PASSES_H

#include "compiler/support/explainer.h"
#include "compiler/target/machine.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// On tensors: fuses operations into kernel functions, one for each distinct chain, packs their
// constant weights, and calls them with mlc.launch. What no kernel can express stays as it is.
void addKernelFormationPasses(mlir::OpPassManager &pm, const Machine &machine,
                              const Explainer &explainer);

// Says why each operation that is left has no kernel. `isTuned` is false for -O0.
void addSerialExplanation(mlir::OpPassManager &pm, bool isTuned, const Explainer &explainer);

// On buffers: generates each kernel for the layouts that it is launched on, and the copies and
// fills that bufferization added, and calls them with mlc.dispatch.
void addKernelGenerationPasses(mlir::OpPassManager &pm, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PASSES_H
