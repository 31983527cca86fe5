// Operations that move elements without computing on them.
#ifndef MLC_FRONTEND_BUILDER_LAYOUT_H
#define MLC_FRONTEND_BUILDER_LAYOUT_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// At most one collapse_shape and one expand_shape, each as small as it can be.
Tensor reshape(Builder &b, const Tensor &tensor, const Shape &shape);
// `axes` are positions in the result.
Tensor unsqueeze(Builder &b, const Tensor &tensor, const Integers &axes);
// A vector becomes a matrix of one row. Any other tensor stays as it is.
Tensor asRows(Builder &b, const Tensor &tensor);
Tensor squeeze(Builder &b, const Tensor &tensor, const Integers &axes);
Tensor transpose(Builder &b, const Tensor &tensor, const Integers &permutation);
Tensor moveAxis(Builder &b, const Tensor &tensor, int64_t from, int64_t to);

// Repeats along each axis: every element where it stands, as numpy.repeat, or else the whole axis,
// as numpy.tile.
Tensor repeatElements(Builder &b, const Tensor &tensor, const Shape &counts, bool inPlace);

// The caller keeps slices within their tensor. A step may be negative.
Tensor slice(Builder &b, const Tensor &tensor, const Shape &starts, const Shape &sizes,
             const Shape &steps);
Tensor sliceAxis(Builder &b, const Tensor &tensor, int64_t axis, Dim start, Dim size);
// The slice at one position of an axis, without that axis.
Tensor take(Builder &b, const Tensor &tensor, int64_t axis, Dim position);
Tensor insertSlice(Builder &b, const Tensor &part, const Tensor &tensor, const Shape &starts);
// The reverse of `take` on the first axis.
Tensor put(Builder &b, const Tensor &part, const Tensor &tensor, Dim position);

// A negative amount crops.
Tensor pad(Builder &b, const Tensor &tensor, const Shape &before, const Shape &after,
           const Scalar &value);
Tensor concat(Builder &b, const Tensors &parts, int64_t axis);
// Joins along a new axis.
Tensor stack(Builder &b, const Tensors &parts, int64_t axis);
Tensors split(Builder &b, const Tensor &tensor, int64_t axis, const Shape &sizes);
// As numpy.take, with each index checked during the call.
Tensor gather(Builder &b, const Tensor &tensor, const Tensor &indices, int64_t axis);

// The vector 0, 1, 2 and so on, in i64.
Tensor positionsBelow(Builder &b, Dim count);

// Between an offset in row-major order and the indices that it stands for.
Scalar linearize(Builder &b, const Scalars &indices, const Shape &shape);
Scalars delinearize(Scalar offset, const Shape &shape);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_LAYOUT_H
