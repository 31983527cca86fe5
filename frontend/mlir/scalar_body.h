// The bodies of foreign operations, which may compute on tensors of rank 0.
#ifndef MLC_FRONTEND_MLIR_SCALAR_BODY_H
#define MLC_FRONTEND_MLIR_SCALAR_BODY_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// Of a number or a tensor. Any other than a real number or a usual integer is refused.
Element elementOf(mlir::Type given);

// Copies a body with a scalar in the place of each tensor, and returns what it yields.
llvm::SmallVector<mlir::Value> copyOnScalars(Builder &b, mlir::Block &body,
                                             mlir::ValueRange arguments);

} // namespace mlc::importer

#endif // MLC_FRONTEND_MLIR_SCALAR_BODY_H
