// Computations on whole tensors, as linalg.generic.
#ifndef MLC_FRONTEND_BUILDER_GENERIC_H
#define MLC_FRONTEND_BUILDER_GENERIC_H

#include "frontend/builder/builder.h"
#include "mlir/IR/AffineExpr.h"

namespace mlc::importer {

using Subscripts = List<mlir::AffineExpr>;

// An input, and where each point of the loops reads it. A subscript that is a plain loop has its
// size checked against the loop's.
struct Access {
  Tensor tensor;
  Subscripts subscripts;
};

mlir::AffineExpr loop(Builder &b, int64_t position);
Subscripts loops(Builder &b, const Integers &positions);
inline Access along(Builder &b, const Tensor &tensor, const Integers &positions) {
  return {tensor, loops(b, positions)};
}
inline Access whole(Builder &b, const Tensor &tensor) {
  return along(b, tensor, iota(0, tensor.rank()));
}

// What a body sees at one point of the loops.
struct Point {
  const Scalar &operator[](int64_t input) const { return inputs[input]; }

  Scalars inputs;
  Scalars indices;
  Scalar accumulator;
};

using Body = llvm::function_ref<Scalar(const Point &)>;

// One loop for each axis of the result. `captured` lists the tensors that the body extracts from.
// If they and the inputs are all known, a small result is known too.
Tensor generate(Builder &b, Element type, const Shape &shape, const List<Access> &inputs, Body body,
                const Tensors &captured = {});

// One loop for each axis of the result, then one for each size of `reduced`. The result has the
// type of `initial`.
Tensor accumulate(Builder &b, const Scalar &initial, const Shape &shape, const Shape &reduced,
                  const List<Access> &inputs, Body body, const Tensors &captured = {});

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_GENERIC_H
