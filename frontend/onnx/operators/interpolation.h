// What resizing and sampling share.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_INTERPOLATION_H
#define MLC_FRONTEND_ONNX_OPERATORS_INTERPOLATION_H

#include "frontend/builder/scalar.h"

namespace mlc::importer {

// Keys' cubic convolution kernel, for a distance that is not negative.
inline Scalar cubicWeight(const Scalar &distance, double a) {
  Scalar near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  Scalar far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return select(distance <= 1, near, select(distance < 2, far, 0));
}

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_INTERPOLATION_H
