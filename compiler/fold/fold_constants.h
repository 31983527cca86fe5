#ifndef MLC_COMPILER_FOLD_FOLD_CONSTANTS_H
#define MLC_COMPILER_FOLD_FOLD_CONSTANTS_H

#include "compiler/compiler.h"

namespace mlc {

// Compiles the functions of a module for the host as -O0 does, with checks, but with no state.
using PlainCompiler = llvm::Expected<CompiledModel> (*)(mlir::ModuleOp module);

// Runs the tensor operations that depend only on constants, once, and replaces them with their
// results. It leaves alone whatever would grow a constant, and pure transposes of large ones. A
// reshape becomes a constant on the same bytes.
mlir::LogicalResult foldConstants(mlir::ModuleOp module, PlainCompiler compile);

} // namespace mlc

#endif // MLC_COMPILER_FOLD_FOLD_CONSTANTS_H
