// What hides keys from queries. Both functions take the elementwise operation that makes the
// scores, whose last loop is the key.
#ifndef MLC_COMPILER_ATTENTION_MASK_H
#define MLC_COMPILER_ATTENTION_MASK_H

#include "compiler/simplify/generics.h"

namespace mlc {

// Makes it compute a mask with an element for each query and key, which is then never stored.
void inlineMasks(mlir::linalg::GenericOp scores, unsigned batchLoops);

// Two tensors of i32 that say, for each query, which keys it sees: how many there are from the
// first of them to the last of all, and from the first of all to the last of them. Both are 0 if it
// sees none. Their maps are from the loops of `scores`, in whose body `product` is the query times
// the key. Empty if nothing is known to hide a key.
llvm::SmallVector<Input, 2> findSeenKeys(mlir::linalg::GenericOp scores, mlir::Value product,
                                         Sizes &sizes);

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_MASK_H
