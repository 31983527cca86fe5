// Turns an ONNX model into one function, `main`.
#ifndef MLC_FRONTEND_ONNX_IMPORTER_H
#define MLC_FRONTEND_ONNX_IMPORTER_H

#include "frontend/frontend.h"
#include "frontend/support/mapped_file.h"

namespace mlc {

llvm::Expected<LoadedModel> importOnnx(mlir::MLIRContext &context, const MappedFile &file,
                                       bool isText, const LoadOptions &options);

} // namespace mlc

#endif // MLC_FRONTEND_ONNX_IMPORTER_H
