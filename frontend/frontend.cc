#include "frontend/frontend.h"

#include "frontend/builder/errors.h"
#include "frontend/mlir/foreign_dialects.h"
#include "frontend/mlir/loader.h"
#include "frontend/onnx/importer.h"
#include "frontend/support/mapped_file.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "routines/routines.h"

using namespace mlir;

namespace mlc {
namespace {

void registerInputDialects(MLIRContext &context) {
  DialectRegistry registry;
  registry.insert<affine::AffineDialect, arith::ArithDialect, bufferization::BufferizationDialect,
                  cf::ControlFlowDialect, complex::ComplexDialect, func::FuncDialect,
                  index::IndexDialect, linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect, ml_program::MLProgramDialect, scf::SCFDialect,
                  sparse_tensor::SparseTensorDialect, tensor::TensorDialect, tosa::TosaDialect,
                  ub::UBDialect, vector::VectorDialect, routine::RoutineDialect>();
  registerForeignDialects(registry);
  context.appendDialectRegistry(registry);
}

bool isNamedAsOnnxText(StringRef path) {
  return path.ends_with_insensitive(".onnxtxt") || path.ends_with_insensitive(".onnxtext");
}

} // namespace

bool isNamedAsOnnx(StringRef path) {
  return path.ends_with_insensitive(".onnx") || isNamedAsOnnxText(path);
}

char InputsNeededError::ID = 0;

void InputsNeededError::log(raw_ostream &out) const {
  out << reason << ", so the model can be compiled only for a given ";
  llvm::interleave(
      needs, out,
      [&](const Need &need) {
        out << (need.value ? "value" : "shape") << " of input " << importer::quote(need.name);
      },
      " and ");
}

llvm::Expected<LoadedModel> loadModel(MLIRContext &context, StringRef path,
                                      const LoadOptions &options) {
  llvm::Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  return loadModel(context, *file, options);
}

llvm::Expected<LoadedModel> loadModel(MLIRContext &context, const MappedFile &file,
                                      const LoadOptions &options) {
  StringRef path = file->getBufferIdentifier();
  if (file->getBufferSize() == 0)
    return llvm::createStringError(path + " is empty");
  registerInputDialects(context);
  // Without a known extension, ONNX shows by its first field, the IR version.
  if (isNamedAsOnnx(path) ||
      (!path.ends_with_insensitive(".mlir") && file->getBuffer().starts_with("\x08")))
    return importOnnx(context, file, isNamedAsOnnxText(path), options);
  return loadMlir(context, file);
}

} // namespace mlc
