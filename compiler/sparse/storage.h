// Builds the IR that reads and makes sparse tensors as the runtime stores them: each is one
// immutable memref<?xi8>, which ordinary buffer deallocation releases.
#ifndef MLC_COMPILER_SPARSE_STORAGE_H
#define MLC_COMPILER_SPARSE_STORAGE_H

#include "compiler/sparse/types.h"

#include "mlir/IR/Builders.h"

namespace mlc::sparse {

using Values = llvm::SmallVector<mlir::Value>;

// Where the header keeps things, in bytes from its start.
constexpr int64_t valuesField = offsetof(MlcSparseTensor, values);
constexpr int64_t levelField(int64_t level) {
  return static_cast<int64_t>(offsetof(MlcSparseTensor, levels) + level * sizeof(MlcSparseStorage));
}
constexpr int64_t sizeField(int64_t level) {
  return levelField(level) + offsetof(MlcSparseStorage, size);
}
constexpr int64_t positionsField(int64_t level) {
  return levelField(level) + offsetof(MlcSparseStorage, positions);
}
constexpr int64_t coordinatesField(int64_t level) {
  return levelField(level) + offsetof(MlcSparseStorage, coordinates);
}
constexpr int64_t lengthField(int64_t arrayField) {
  return arrayField + static_cast<int64_t>(offsetof(MlcSparseArray, length));
}

mlir::MemRefType getStorageType(mlir::MLIRContext *context);

// Tensors are passed as values of their sparse types. Casts tie those to their storage until the
// last sparse operation is gone.
class StorageBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit StorageBuilder(mlir::Operation *before)
      : ImplicitLocOpBuilder(before->getLoc(), before) {}

  mlir::Value index(int64_t value);
  mlir::Value zero(mlir::Type type);
  mlir::Value isNonzero(mlir::Value value);
  // Converts between any two element types as sparse_tensor.convert does.
  mlir::Value convertElement(mlir::Value value, mlir::Type type);
  // Converts between the types of positions and coordinates, which are unsigned.
  mlir::Value convertIndex(mlir::Value value, mlir::Type type);
  void loop(mlir::Value count, llvm::function_ref<void(mlir::Value)> body);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  mlir::Value allocate(mlir::Type element, llvm::ArrayRef<int64_t> shape, mlir::ValueRange sizes);
  mlir::Value allocateZeros(mlir::Type element, llvm::ArrayRef<int64_t> shape,
                            mlir::ValueRange sizes);
  // A new buffer with a dense tensor's elements, and the tensor that a finished buffer becomes.
  mlir::Value copyToBuffer(mlir::Value tensor);
  mlir::Value toTensor(mlir::Value buffer);

  mlir::Value storageOf(mlir::Value tensor);
  mlir::Value fromStorage(mlir::Type type, mlir::Value storage);
  mlir::Value loadField(mlir::Value storage, int64_t field);
  // A view of the array that the header's `field` describes.
  mlir::Value viewArray(mlir::Value storage, int64_t field, mlir::Type element);
  mlir::Value viewValues(mlir::Value tensor);
  // A copy of a tensor, as a type with the same levels.
  mlir::Value copyAs(mlir::Type type, mlir::Value tensor);

  // These two take dense tensors too.
  mlir::Value dimSize(mlir::Value tensor, int64_t dim);
  Values dimSizes(mlir::Value tensor);
  mlir::Value levelSize(mlir::Value tensor, int64_t level);
  Values toLevelSizes(mlir::Type type, mlir::ValueRange dimSizes);
  Values toLevels(mlir::Type type, mlir::ValueRange dims);
  Values toDims(mlir::Type type, mlir::ValueRange levels);

  // Loops over the stored entries of a sparse tensor or the elements of a dense one. The body takes
  // and returns the carried values, and the last of them are returned.
  using EntryBody = llvm::function_ref<Values(mlir::ValueRange dims, mlir::Value value,
                                              mlir::ValueRange carried)>;
  Values forEachEntry(mlir::Value tensor, mlir::ValueRange carried, EntryBody body);

  // A COO buffer is created, appended to in any order, and released by finishing it.
  mlir::Value createCoo(mlir::Type type, mlir::ValueRange dimSizes);
  void append(mlir::Value coo, mlir::ValueRange levels, mlir::Value value);
  mlir::Value finishCoo(mlir::Type type, mlir::Value coo);

  // Arguments for the runtime.
  mlir::Value typeArgument(const MlcSparseType &type);
  mlir::Value arrayArgument(mlir::ValueRange indices);
  // Calls a function that returns a size, or one of `failures` negated.
  mlir::Value callChecked(llvm::StringRef function, mlir::ValueRange arguments,
                          llvm::ArrayRef<MlcSparseStatus> failures);
  void call(llvm::StringRef function, mlir::ValueRange arguments);
};

} // namespace mlc::sparse

#endif // MLC_COMPILER_SPARSE_STORAGE_H
