// The `bufferize` stage: from tensors to buffers, each with an owner. docs/memory.md explains it.
#ifndef MLC_COMPILER_BUFFERIZE_PASSES_H
#define MLC_COMPILER_BUFFERIZE_PASSES_H

#include "mlir/Pass/PassManager.h"

namespace mlc {

// Teaches one-shot bufferization the mlc operations.
void registerBufferizationModels(mlir::DialectRegistry &registry);

// Afterwards entry functions return nothing, every allocation is released after its last use, and
// every copy is a linalg.copy.
void addBufferizePasses(mlir::OpPassManager &pm);

} // namespace mlc

#endif // MLC_COMPILER_BUFFERIZE_PASSES_H
