// NumPy's broadcasting, and the elementwise operations that use it.
#ifndef MLC_FRONTEND_BUILDER_BROADCAST_H
#define MLC_FRONTEND_BUILDER_BROADCAST_H

#include "frontend/builder/generic.h"

namespace mlc::importer {

// The size or the shape that these broadcast to, with the checks that they do.
Dim broadcastSizes(Builder &b, Dim x, Dim y);
Shape broadcastShapes(Builder &b, const List<Shape> &shapes);
// Repeats the axes that only a call can tell to be 1, so that each is 1 or as in `shape`.
Tensor stretch(Builder &b, const Tensor &tensor, const Shape &shape);
// Reads `tensor` as if it were broadcast to `shape`.
Access broadcast(Builder &b, const Tensor &tensor, const Shape &shape);
Tensor broadcastTo(Builder &b, const Tensor &tensor, const Shape &shape);

Tensor elementwise(Builder &b, Element type, const Tensors &inputs, Body body);
Tensor convert(Builder &b, const Tensor &tensor, Element type);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_BROADCAST_H
