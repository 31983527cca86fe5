// Sums of products.
#ifndef MLC_FRONTEND_BUILDER_CONTRACTION_H
#define MLC_FRONTEND_BUILDER_CONTRACTION_H

#include "frontend/builder/generic.h"

namespace mlc::importer {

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

#endif // MLC_FRONTEND_BUILDER_CONTRACTION_H
