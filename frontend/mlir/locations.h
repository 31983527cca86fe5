// Gives each operation and argument of a module a location from which an error can show its line.
#ifndef MLC_FRONTEND_MLIR_LOCATIONS_H
#define MLC_FRONTEND_MLIR_LOCATIONS_H

#include "frontend/mlir/source_text.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlc {

// `bare` is the same text parsed without its `loc(...)`s. What they said, such as a layer or a line
// of Python, stays as a name round the place.
void takePlaces(mlir::ModuleOp module, mlir::ModuleOp bare);

// Wraps each place in `fused<{mlc.quote = "..."}>`, so that the compiler needs no source text. What
// has no location, such as the body of a named linalg operation, takes its parent's.
void attachQuotes(mlir::ModuleOp module, const SourceText &source);

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_LOCATIONS_H
