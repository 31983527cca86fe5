// Reads and makes constants without copying their bytes into attributes.
#ifndef MLC_COMPILER_CONSTANTS_CONSTANTS_H
#define MLC_COMPILER_CONSTANTS_CONSTANTS_H

#include "compiler/dialect/dialect.h"

#include "mlir/IR/Builders.h"

#include <functional>
#include <optional>

namespace mlc {

// The bytes that one element takes in memory: 1 for i1, 8 for index.
int64_t getElementBytes(mlir::Type elementType);

struct ConstantData {
  // Row-major elements, with no promise of alignment. See allocateConstantBytes for how long they
  // live.
  llvm::ArrayRef<char> bytes;
  // `bytes` holds one element, which stands for all.
  bool isSplat = false;
};

// The contents of a dense, splat or resource constant; nothing for any other value.
std::optional<ConstantData> getConstantData(mlir::Value value);
std::optional<ConstantData> getConstantData(mlir::Attribute attribute);

// Whether `value` is a constant that stores its elements, as a splat does not.
bool isStoredConstant(mlir::Value value);
// The elements of one that is.
llvm::ArrayRef<char> getStoredBytes(mlir::Value value);

// An attribute and a tensor constant over `bytes`, which are not copied.
mlir::TypedAttr getConstantAttr(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes);
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location loc,
                           mlir::RankedTensorType type, llvm::ArrayRef<char> bytes);

// Zeroed bytes in huge pages that live as long as the context. They start on a 64-byte boundary,
// and can be read 4 kB past their end.
llvm::MutableArrayRef<char> allocateWeightBytes(mlir::MLIRContext *context, size_t size);

// The same for the bytes of a constant, which last only until freeUnusedConstants finds no
// attribute that refers to them, and no packing that reads them.
llvm::MutableArrayRef<char> allocateConstantBytes(mlir::MLIRContext *context, size_t size);
void freeUnusedConstants(mlir::ModuleOp module);

// A packed weight of `size` bytes from allocateWeightBytes. `fill` makes them of `source` on
// another thread while the later stages run, so it must own all else that it uses, and no pass may
// read them.
mlir::Value createPackedWeight(mlir::OpBuilder &builder, mlir::Location loc, PackedType type,
                               size_t size, llvm::ArrayRef<char> source,
                               std::function<void(llvm::MutableArrayRef<char>)> fill);
// Waits until every packed weight has been written.
void finishPackedWeights(mlir::MLIRContext *context);

// Takes `bytes` out of resident memory if they are mapped from a file. They stay readable.
void releaseMappedPages(llvm::ArrayRef<char> bytes);

} // namespace mlc

#endif // MLC_COMPILER_CONSTANTS_CONSTANTS_H
