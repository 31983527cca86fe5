// Recognises `softmax(f(queries x keys)) x values` in the normal form.
#ifndef MLC_COMPILER_ATTENTION_MATCH_H
#define MLC_COMPILER_ATTENTION_MATCH_H

#include "compiler/dialect/dialect.h"
#include "compiler/simplify/generics.h"

namespace mlc {

// Its maps are all from one list of loops: the batch, the rows and the key, which are the axes of
// the scores, and then the features that the tensor has.
struct Attention {
  // `output` is the product with the values.
  static std::optional<Attention> match(mlir::linalg::GenericOp output, Sizes &sizes);

  unsigned keyLoop() const { return scoreShape.size() - 1; }

  mlir::linalg::GenericOp output;
  // The product of the queries and the keys, and what the softmax reads: the same tensor, or an
  // elementwise function of it.
  Input products, scores;
  Input queries, keys, values;
  mlir::AffineMap resultMap;

  // The keys or the values change along the first so many loops. Rows of open size come next.
  unsigned batchLoops = 0;
  Shape scoreShape, keyFeatures, valueFeatures;

  // When the model makes a row of zeros of what would be NaN.
  SoftmaxGuard guard = SoftmaxGuard::None;
  // If there is one, a row is also zero where this is minus infinity. Its map is from the result.
  std::optional<Input> emptyRows;
};

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_MATCH_H
