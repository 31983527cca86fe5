// Just enough of torch-mlir's tm_tensor and of StableHLO to parse the operations that their own
// conversions to linalg leave behind. Those stay unregistered.
#ifndef MLC_FRONTEND_MLIR_FOREIGN_DIALECTS_H
#define MLC_FRONTEND_MLIR_FOREIGN_DIALECTS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlc {

void registerForeignDialects(mlir::DialectRegistry &registry);

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_FOREIGN_DIALECTS_H
