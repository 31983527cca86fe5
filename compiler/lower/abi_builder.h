#ifndef MLC_COMPILER_LOWER_ABI_BUILDER_H
#define MLC_COMPILER_LOWER_ABI_BUILDER_H

#include "compiler/support/model_info.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlc {

// Builds the code by which one function talks to the runtime. Integers are `index` values.
class AbiBuilder : public mlir::ImplicitLocOpBuilder {
public:
  AbiBuilder(mlir::func::FuncOp function, mlir::SymbolTable &symbols, ModelInfo &info);

  mlir::Value index(int64_t value);
  mlir::Value toI64(mlir::Value value);

  // `offset` is in bytes.
  mlir::Value at(mlir::Value pointer, mlir::OpFoldResult offset);
  mlir::Value at(mlir::Value pointer, size_t offset);
  mlir::Value load(mlir::Type type, mlir::Value pointer, size_t offset = 0);
  void store(mlir::Value value, mlir::Value pointer, size_t offset = 0);
  llvm::SmallVector<mlir::Value> loadSizes(mlir::Value pointer, size_t offset, int64_t rank);

  // Stack memory for the arguments of one call; all calls of the function share it.
  mlir::Value getCallBuffer(size_t bytes);
  mlir::Value storeSizes(mlir::ValueRange sizes);

  // Calls `name(context, arguments...)`. `result` may be null.
  mlir::Value callRuntime(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  mlir::Value getGlobalAddress(llvm::StringRef name, mlir::Type type, mlir::Attribute value);
  mlir::Value getKernelAddress(llvm::StringRef kernel);
  void requireNonNull(mlir::Value pointer, llvm::StringRef message);

  // A buffer at `pointer`, whose strides are those of a row-major array of `extents`.
  mlir::Value makeBuffer(mlir::MemRefType type, mlir::Value pointer, mlir::ValueRange sizes,
                         mlir::ValueRange extents);
  // The buffer that an `MlcGlobal *` describes.
  mlir::Value makeGlobalBuffer(mlir::MemRefType type, mlir::Value global);

  // The address that a buffer's offset counts from, and the address that was allocated.
  mlir::Value getBase(mlir::Value buffer) { return getPointer(buffer, /*aligned=*/true); }
  mlir::Value getAllocation(mlir::Value buffer) { return getPointer(buffer, /*aligned=*/false); }

  mlir::func::FuncOp function;
  mlir::SymbolTable &symbols;
  ModelInfo &info;
  mlir::Type pointerType;
  // The function's `MlcContext *`, and its table of weights.
  mlir::Value context;
  mlir::Value weights;

private:
  mlir::Value getPointer(mlir::Value buffer, bool aligned);

  llvm::DenseMap<mlir::Value, mlir::Value> pointers;
  mlir::LLVM::AllocaOp callBuffer;
};

// An entry function becomes an MlcEntry: its arguments are read from the inputs and the globals.
void lowerEntrySignature(AbiBuilder &b, const FunctionInfo &signature);
// A kernel becomes an MlcKernel: its arguments are read from where `getSlotBytes` puts them.
void lowerKernelSignature(AbiBuilder &b);
size_t getSlotBytes(mlir::Type type);

} // namespace mlc

#endif // MLC_COMPILER_LOWER_ABI_BUILDER_H
