// Finds the numbers of an f32 weight that are not zero.
#ifndef MLC_COMPILER_WEIGHTS_NONZEROS_H
#define MLC_COMPILER_WEIGHTS_NONZEROS_H

#include "compiler/weights/weight.h"

namespace mlc {

// Looks at a few dozen f32. False for a dense weight, and almost never for a pruned one.
bool mayBePruned(llvm::ArrayRef<char> bytes);
int64_t countNonzeros(llvm::ArrayRef<char> bytes);

// An f32 that is not zero. Its place counts the innermost axis of the depth, and that of the
// columns, as a whole number of vectors.
struct Nonzero {
  uint32_t depth;
  uint32_t column;
  uint32_t bits;
};
std::vector<Nonzero> findNonzeros(const Weight &weight, int64_t lanes);
// The places of some axes, counted so.
int64_t countPaddedPoints(const Weight::Axes &axes, int64_t lanes);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_NONZEROS_H
