// Reads MLIR text and bytecode.
#ifndef MLC_FRONTEND_MLIR_LOADER_H
#define MLC_FRONTEND_MLIR_LOADER_H

#include "frontend/frontend.h"
#include "frontend/support/mapped_file.h"

namespace mlc {

llvm::Expected<LoadedModel> loadMlir(mlir::MLIRContext &context, const MappedFile &file);

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_LOADER_H
