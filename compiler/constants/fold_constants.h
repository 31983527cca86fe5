#ifndef MLC_COMPILER_CONSTANTS_FOLD_CONSTANTS_H
#define MLC_COMPILER_CONSTANTS_FOLD_CONSTANTS_H

#include "mlir/Pass/Pass.h"

namespace mlc {

// A module pass that runs the tensor operations that depend only on constants, once and on the
// plain path, and replaces them with their results. It leaves alone whatever would grow a
// constant, and pure transposes of large ones. A reshape becomes a constant on the same bytes.
std::unique_ptr<mlir::Pass> createFoldConstantsPass();

} // namespace mlc

#endif // MLC_COMPILER_CONSTANTS_FOLD_CONSTANTS_H
