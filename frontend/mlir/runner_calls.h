// The functions of mlir-runner's support libraries that upstream's examples call.
#ifndef MLC_FRONTEND_MLIR_RUNNER_CALLS_H
#define MLC_FRONTEND_MLIR_RUNNER_CALLS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlc {

// printMemrefF32 and its kin become vector.print. The file that getTensorFilename(N) would name
// becomes an input called TENSORN. Other calls stay.
void replaceRunnerCalls(mlir::ModuleOp module);

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_RUNNER_CALLS_H
