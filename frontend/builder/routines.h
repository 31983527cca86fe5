// Sorts, scans and scatters, as operations of the routine dialect. routines/routines.td has what
// each one means. A body's arguments are widened, and what it returns is converted back.
#ifndef MLC_FRONTEND_BUILDER_ROUTINES_H
#define MLC_FRONTEND_BUILDER_ROUTINES_H

#include "frontend/builder/builder.h"
#include "routines/routines.h"

namespace mlc::importer {

// On two items, each with an element of several tensors.
using Relation = llvm::function_ref<Scalar(const Scalars &x, const Scalars &y)>;
using Combiner = llvm::function_ref<Scalar(const Scalar &sofar, const Scalar &value)>;

// A total order, in which NaN is the largest value.
Scalar isBelow(const Scalar &x, const Scalar &y);

// Where along `axis` the first `count` items lie. The caller keeps `count` within the axis.
Tensor sortedPositions(Builder &b, const Tensors &keys, int64_t axis, Dim count, Relation isBefore);
// As numpy.take_along_axis, for positions that are known to be in range.
Tensor takeAlong(Builder &b, const Tensor &tensor, const Tensor &positions, int64_t axis);

// Where each element of `x` is in a vector of fixed size: the last place, or else one past the end.
// NaN equals NaN.
Tensor findAmong(Builder &b, const Tensor &x, const Tensor &keys);

// `step` returns the next state, and then the result's element.
Tensor scan(Builder &b, Element type, const Tensors &inputs, int64_t axis, bool reverses,
            const Scalars &initial,
            llvm::function_ref<Scalars(const Scalars &state, const Scalars &elements)> step);

// The caller keeps an axis of `values` within the axis of `data` that follows it.
Tensor scatter(Builder &b, const Tensor &data, const Tensor &values, const Tensors &positions,
               const Integers &axes, Combiner combine);

Tensor suppress(Builder &b, Dim limit, const Tensor &counts, const Tensors &items,
                Relation conflict);

struct Trees {
  Integers splits, roots, targets;
  Tensor leaves;
};

Tensor addLeaves(Builder &b, const Tensor &scores, const Tensor &keys, const Trees &trees,
                 Combiner combine);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_ROUTINES_H
