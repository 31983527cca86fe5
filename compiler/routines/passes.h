// Sorts, scans, scatters, suppression and forests: the operations of the routine dialect.
#ifndef MLC_COMPILER_ROUTINES_PASSES_H
#define MLC_COMPILER_ROUTINES_PASSES_H

#include "compiler/target/machine.h"

#include "mlir/Pass/PassManager.h"

namespace mlc {

// The `routines` stage: makes a launch of each that a kernel can run.
void addRoutineFormationPasses(mlir::OpPassManager &pm);

// Part of the `bufferize` stage: writes the others as plain loops.
void addRoutineExpansionPasses(mlir::OpPassManager &pm);

// Part of the `generate` stage.
void addRoutineGenerationPasses(mlir::OpPassManager &pm, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_ROUTINES_PASSES_H
