// The softmax and the norms that other operators are built from.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H
#define MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// A sink is one more score in each row, which takes its share and has no result. It broadcasts to
// the shape of `x` without the axes.
Tensor softmaxOver(Builder &b, const Tensor &x, const Integers &axes,
                   const std::optional<Tensor> &sink = {});

// The statistics have 1s in the place of the normalised axes.
struct Normalized {
  Tensor y;
  // What was subtracted.
  Tensor mean;
  Tensor inverseDeviation;
};

// These normalise over the axes from `axis` on. The result has the type of `scale`.
Normalized layerNorm(Builder &b, const Tensor &x, int64_t axis, double epsilon, const Tensor &scale,
                     const std::optional<Tensor> &bias);
Normalized rmsNorm(Builder &b, const Tensor &x, int64_t axis, double epsilon, const Tensor &scale);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_NORMALIZATION_H
