// The tensors of attention's kernel, as memory.
#ifndef MLC_COMPILER_ATTENTION_OPERANDS_H
#define MLC_COMPILER_ATTENTION_OPERANDS_H

#include "compiler/attention/spec.h"
#include "compiler/kernels/generate/kernel.h"

namespace mlc {

// The indices of the batch and row loops.
using Point = llvm::SmallVector<Index>;

// A tensor with a vector of features for each query, or for each key.
class FeatureTensor {
public:
  FeatureTensor() = default;
  FeatureTensor(Kernel &kernel, mlir::OpOperand &operand, mlir::Value tensor, unsigned keyLoop);

  Address at(llvm::ArrayRef<Index> point, const Index &key = 0) const;
  // Calls `body` for each vector of the features.
  void forEachVector(llvm::function_ref<void(const Index &first, const Lanes &lanes)> body) const;
  // In f32. Lanes that are not active hold zeros.
  mlir::Value load(Address start, const Index &first, const Lanes &lanes) const;
  void store(mlir::Value vector, Address start, const Index &first, const Lanes &lanes) const;

  const Index &keyStride() const { return nest.accesses[0].strides[features.front() - 1]; }
  // Of the features of one key, if they lie together.
  int64_t bytes() const;

  int64_t count = 0;

private:
  KernelBuilder *b = nullptr;
  Nest nest;
  Axis features;
};

class AttentionOperands {
public:
  AttentionOperands(KernelBuilder &b, const Call &call);

  Index countBatches() const { return product(llvm::ArrayRef(sizes).take_front(spec.batchLoops)); }
  Index countRows() const { return product(rowSizes()); }
  const Index &countKeys() const { return sizes.back(); }

  // Without the rows, for the keys and the values.
  Point locate(const Index &batch) const;
  Point locate(const Point &batch, const Index &row) const;

  // The keys that any of the rows may see.
  Range findSeenKeys(const Point &batch, const Range &rows);
  // The scores of one row for a vector of keys, from their products.
  mlir::Value score(mlir::Value products, const Point &row, const Index &firstKey,
                    const Lanes &lanes);

  KernelBuilder &b;
  AttentionSpec spec;
  FeatureTensor queries, keys, values;
  // Each only if the kernel's part has it.
  FeatureTensor result;
  Address outcomes;

private:
  llvm::ArrayRef<Index> rowSizes() const {
    return llvm::ArrayRef(sizes).drop_front(spec.batchLoops).drop_back();
  }
  mlir::Value read(const Source &source, const Point &row, const Index &key, const Lanes &lanes);

  Kernel kernel;
  // Of the scores.
  llvm::SmallVector<Index> sizes;
  mlir::linalg::GenericOp scores;
  Nest scoreNest;
  llvm::SmallVector<Source> scoreInputs;
};

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_OPERANDS_H
