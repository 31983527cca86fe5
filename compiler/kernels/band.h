#ifndef MLC_COMPILER_KERNELS_BAND_H
#define MLC_COMPILER_KERNELS_BAND_H

#include "compiler/product/product.h"

namespace mlc {

// How a kernel of several links walks its result: one index of each `outer` axis at a time, and
// a band of at most `limit` along `axis`. The other links compute just what the band needs, in
// scratch memory.
struct Band {
  static Band of(mlir::Operation *root);
  void attach(mlir::Operation *root) const;

  std::optional<unsigned> axis;
  int64_t limit = 1;
  // Bands start at multiples of `limit`, as the panels of a packed weight do.
  bool isAligned = false;
  Loops outer;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_BAND_H
