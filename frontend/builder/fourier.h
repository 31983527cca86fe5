// The discrete Fourier transform of any length, in time that grows as n log n.
#ifndef MLC_FRONTEND_BUILDER_FOURIER_H
#define MLC_FRONTEND_BUILDER_FOURIER_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// From x[lines, parts, length], whose parts are the real one and perhaps the imaginary one, to the
// first `count` frequencies [lines, 2, count]. x is f32 or f64, and its length is not 0.
Tensor fourier(Builder &b, const Tensor &x, Dim count);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_FOURIER_H
