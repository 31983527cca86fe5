// The loops that write a weight in blocks, on all threads.
#ifndef MLC_COMPILER_WEIGHTS_BLOCK_PACKING_H
#define MLC_COMPILER_WEIGHTS_BLOCK_PACKING_H

#include "compiler/weights/block_layout.h"
#include "compiler/weights/rearrange.h"

namespace mlc {

// Rounds floating-point numbers, in blocks of at most `mostSearchedTerms`. `balance` is empty, or
// as findBalance gives it.
void roundToBlocks(const WeightView &weight, NumberKind kind, llvm::ArrayRef<float> balance,
                   bool isRotated, const BlockLayout &layout, char *out);

// Keeps a quantised weight's own numbers, less `leastCode` in each code and zero. Its columns are
// those of each of the `batches` in turn.
void copyToBlocks(const QuantizedMatrix &weight, int64_t batches, int64_t leastCode,
                  const BlockLayout &layout, const std::function<void()> &release, char *out);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_BLOCK_PACKING_H
