// Computations on whole tensors, as linalg.generic.
#ifndef MLC_FRONTEND_ONNX_BUILDER_GENERIC_H
#define MLC_FRONTEND_ONNX_BUILDER_GENERIC_H

#include "frontend/onnx/builder/builder.h"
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

// The shape that these broadcast to, with the checks that they do.
Shape broadcastShapes(Builder &b, const List<Shape> &shapes);
// Repeats the axes that only a call can tell to be 1, so that each is 1 or as in `shape`.
Tensor stretch(Builder &b, const Tensor &tensor, const Shape &shape);
// Reads `tensor` as if it were broadcast to `shape`.
Access broadcast(Builder &b, const Tensor &tensor, const Shape &shape);
Tensor broadcastTo(Builder &b, const Tensor &tensor, const Shape &shape);

// With NumPy's broadcasting.
Tensor elementwise(Builder &b, Element type, const Tensors &inputs, Body body);
Tensor convert(Builder &b, const Tensor &tensor, Element type);

// A reduction over some axes of a shape.
class Reduction {
public:
  Reduction(Builder &b, const Shape &shape, Integers axes);

  // The body gets an element of `full`, which has the whole shape, and then one of each of
  // `partial`, which are results of this reduction. Its indices end with those of the axes.
  [[nodiscard]] Tensor reduce(const Scalar &initial, const Tensor &full, const Tensors &partial,
                              Body body) const;
  [[nodiscard]] Tensor sum(const Tensor &full) const;
  [[nodiscard]] Tensor mean(const Tensor &full) const;
  [[nodiscard]] Tensor extreme(const Tensor &full, bool largest) const;
  // Where the first, or the last, extreme element lies on the one reduced axis.
  [[nodiscard]] Tensor positionOfExtreme(const Tensor &full, bool largest, bool last) const;
  // Reads a result from loops over the whole shape.
  [[nodiscard]] Access spread(const Tensor &result) const { return along(b, result, kept); }
  // A result with 1s in the place of the axes.
  [[nodiscard]] Tensor keepDims(const Tensor &result) const;
  [[nodiscard]] Dim count() const { return product(shape.pick(axes)); }

private:
  Builder &b;
  Shape shape;
  Integers axes;
  Integers kept;
};

// The identities of max and min.
Scalar lowest(Builder &b, Element type);
Scalar highest(Builder &b, Element type);

// The type that products of `type` are summed in.
Element accumulatorOf(Element type);
// accumulator + the product of the inputs, in the accumulator's type.
Scalar multiplyAdd(const Point &point);

// A tensor with a label for each axis, as in Einstein's notation.
struct Labelled {
  Tensor tensor;
  Integers labels;
};

// Sums the product of the operands over every label that `result` lacks. An axis of size 1 is
// broadcast, unless its label is negative.
Tensor contract(Builder &b, const List<Labelled> &operands, const Integers &result);
// As numpy.matmul, in accumulatorOf(type).
Tensor matmul(Builder &b, const Tensor &left, const Tensor &right);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_BUILDER_GENERIC_H
