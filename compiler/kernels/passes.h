// The two stages that turn linalg operations into generated kernels.
#ifndef MLC_COMPILER_KERNELS_PASSES_H
#define MLC_COMPILER_KERNELS_PASSES_H

#include "compiler/options.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// On tensors: groups operations into kernel functions, one for each distinct group, packs their
// constant weights, and calls them with mlc.launch. What no kernel can express stays as it is.
void addKernelFormationPasses(mlir::OpPassManager &pm, const CompileOptions &options);

// On buffers: generates each kernel for the layouts that it is launched on, and the copies and
// fills that bufferization added, and calls them with mlc.dispatch.
void addKernelGenerationPasses(mlir::OpPassManager &pm, const CompileOptions &options);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PASSES_H
