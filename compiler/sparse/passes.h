// Sparse tensors in the pipeline. Every pass returns at once on a module that has nothing for it.
#ifndef MLC_COMPILER_SPARSE_PASSES_H
#define MLC_COMPILER_SPARSE_PASSES_H

#include "compiler/support/explainer.h"
#include "compiler/target/machine.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace mlc {

// Gives each sparse argument and result of a public function the type tensor<?xi8> and its sparse
// type as the string attribute `mlc.sparse`. Runs once shapes are pinned and checked, and before
// the signature is read.
void addSparseBoundaryPasses(mlir::OpPassManager &pm);

// Turns products with a sparse operand or a pruned weight into launches.
void addSparseKernelFormationPasses(mlir::OpPassManager &pm, const Explainer &explainer);

// Leaves no sparse type or operation: only dense tensors, buffers, loops and calls to the runtime.
// It reads tensors as buffers, so no CSE or code motion may come between it and bufferization.
void addSparseLoweringPasses(mlir::OpPassManager &pm);

// Turns those launches, now on buffers, into dispatches.
void addSparseKernelGenerationPasses(mlir::OpPassManager &pm, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_SPARSE_PASSES_H
