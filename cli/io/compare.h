// Whether a result is the expected one.
#ifndef MLC_CLI_IO_COMPARE_H
#define MLC_CLI_IO_COMPARE_H

#include "io/tensor.h"

#include <optional>
#include <string>

namespace mlc::io {

// A float may be off by `absolute + relative * |expected| + ofLargest * max |expected|`, and a
// 16-bit float by two more steps of its type. Integers must be equal. NaN equals NaN.
struct Tolerance {
  double absolute = 1e-6;
  double relative = 1e-3;
  double ofLargest = 1e-5;
};

// Says how the shapes, types or elements differ, if they do.
std::optional<std::string> findDifference(const Tensor &actual, const Tensor &expected,
                                          const Tolerance &tolerance = {});

} // namespace mlc::io

#endif // MLC_CLI_IO_COMPARE_H
