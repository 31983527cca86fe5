// Reductions over some axes of a tensor.
#ifndef MLC_FRONTEND_BUILDER_REDUCTION_H
#define MLC_FRONTEND_BUILDER_REDUCTION_H

#include "frontend/builder/generic.h"

namespace mlc::importer {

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

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_REDUCTION_H
