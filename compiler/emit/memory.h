// Loads and stores of scalars and vectors, at any stride and with any number of active lanes.
#ifndef MLC_COMPILER_EMIT_MEMORY_H
#define MLC_COMPILER_EMIT_MEMORY_H

#include "compiler/emit/builder.h"

namespace mlc {

// A tensor in memory. Strides are in bytes.
struct View {
  Address base;
  mlir::Type element;
  llvm::SmallVector<Index> strides;
  // Each row of the last axis is followed by spare room up to a whole vector.
  bool hasPaddedRows = false;
};

// The vector<i1> that is true in the active lanes.
mlir::Value laneMask(KernelBuilder &b, const Lanes &lanes);
// The vector `first, first + increment, ...`, of `first`'s type.
mlir::Value ramp(KernelBuilder &b, mlir::Value first, int64_t increment, int lanes);

// Lanes are `stride` bytes apart. With a stride of 0 the result is a scalar. Inactive lanes are
// not read, and hold anything.
mlir::Value load(KernelBuilder &b, Address address, mlir::Type element, const Lanes &lanes = {},
                 const Index &stride = 0);
// A whole vector of f32.
mlir::Value loadFloats(KernelBuilder &b, Address address);
// `offsets` is a vector of i64 bytes.
mlir::Value gather(KernelBuilder &b, Address address, mlir::Type element, const Lanes &lanes,
                   mlir::Value offsets);
// The 32-bit elements at a vector of i64 positions in a dense row. Where those lie in a short span
// from the first to the last, as when a picture is resized, it takes a few loads and permutations.
mlir::Value gatherInRow(KernelBuilder &b, Address row, mlir::Type element, mlir::Value positions);
// The elements at `stride` bytes times each of a vector of signed integers.
mlir::Value gatherStrided(KernelBuilder &b, Address address, mlir::Type element,
                          mlir::Value numbers, int64_t stride);
void store(KernelBuilder &b, mlir::Value value, Address address, const Lanes &lanes = {},
           const Index &stride = 0);

// Stack memory for the whole of the kernel function that `b` is building.
Address allocateOnStack(KernelBuilder &b, int64_t bytes);
int64_t getVectorBytes(mlir::Type vector);
// Stores whole vectors one after the other, and loads `count` of one type back.
void spill(KernelBuilder &b, Address to, mlir::ValueRange vectors);
KernelBuilder::Values reload(KernelBuilder &b, Address from, mlir::Type vector, size_t count);

// Asks for a line in the second-level cache. Any address is safe.
void prefetch(KernelBuilder &b, Address address);
// Brings in a part of a tensor, if its rows fill lines. It loads from each, since a CPU drops
// prefetches that come this fast.
void touch(KernelBuilder &b, const View &view, llvm::ArrayRef<Index> sizes);

// The elements from lane to lane if they are 2, 3 or 4, which shuffles can bridge. Else 0.
int64_t getSmallGap(const Index &stride, mlir::Type element);
// One vector of the first lane of each of two to four rows, then the second, and so on.
mlir::Value interleave(KernelBuilder &b, mlir::ValueRange rows);
// Combines the halves of a vector until one lane is left.
mlir::Value foldByHalves(KernelBuilder &b, mlir::Value lanes,
                         llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine);
// Transposes a square of vectors in registers.
void transpose(KernelBuilder &b, llvm::MutableArrayRef<mlir::Value> rows);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_MEMORY_H
