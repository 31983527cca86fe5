// Where the numbers of a crossed product lie. docs/kernels.md has its algebra.
//
// A step takes three terms, of which the first two are crossed. The last is filled up with zeros.
#ifndef MLC_COMPILER_WEIGHTS_CROSSED_LAYOUT_H
#define MLC_COMPILER_WEIGHTS_CROSSED_LAYOUT_H

#include "compiler/target/machine.h"

namespace mlc {

struct CrossedLayout {
  static constexpr int64_t termsPerStep = 3;

  int64_t steps() const { return (depth + termsPerStep - 1) / termsPerStep; }

  // The weight has a factor for each term, and then its panels. A panel is lines of one number for
  // each column: where their sums start, their scales, and three for each step.
  enum Line : uint8_t { Starts, Scales, FirstTerm };
  int64_t factorBytes() const { return wholeLines(depth); }
  int64_t lineBytes() const { return panel * floatBytes; }
  int64_t stepBytes() const { return termsPerStep * lineBytes(); }
  int64_t panelBytes() const { return FirstTerm * lineBytes() + steps() * stepBytes(); }

  // A prepared row of the activation has a line with two numbers, its terms, and room for three
  // vectors of zeros.
  static constexpr int64_t rowScaleAt = 0, rowExcessAt = floatBytes, rowTermsAt = cacheLine;
  // An odd number of lines keeps a tile's rows out of each other's cache sets.
  int64_t rowBytes() const {
    return (rowTermsAt + wholeLines(depth) + termsPerStep * cacheLine) | cacheLine;
  }

  int64_t depth, panel;

private:
  static int64_t wholeLines(int64_t floats) {
    return (floats * floatBytes + cacheLine - 1) / cacheLine * cacheLine;
  }
};

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_CROSSED_LAYOUT_H
