#include "cli/io/compare.h"

#include "cli/io/print.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

std::string formatPosition(ArrayRef<int64_t> shape, int64_t index) {
  std::string text;
  for (int64_t size : reverse(shape)) {
    text.insert(0, std::to_string(index % size) + (text.empty() ? "" : ", "));
    index /= size;
  }
  return "[" + text + "]";
}

double largestFinite(const Tensor &tensor) {
  double largest = 0;
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    if (double value = tensor.number(index); std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

} // namespace

std::optional<std::string> findDifference(const Tensor &actual, const Tensor &expected,
                                          const Tolerance &tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape())
    return formatv("it is {0}, but {1} was expected", actual.describe(), expected.describe()).str();

  Tensor got = actual.parts();
  Tensor want = expected.parts();
  DLDataType type = want.type();
  double absolute = tolerance.absolute + tolerance.ofLargest * largestFinite(want);
  double relative = tolerance.relative;
  if (type.bits == 16)
    relative += type.code == kDLBfloat ? 0x1p-6 : 0x1p-9;

  int64_t differing = 0;
  int64_t worst = 0;
  double worstError = -1;
  for (int64_t index = 0; index < want.elementCount(); ++index) {
    double a = got.number(index);
    double b = want.number(index);
    double error = std::abs(a - b);
    bool same = false;
    if (!isFloat(type))
      same = got.integer(index) == want.integer(index);
    else if (std::isfinite(b))
      same = error <= absolute + relative * std::abs(b);
    else
      same = a == b || (std::isnan(a) && std::isnan(b));
    if (same)
      continue;
    ++differing;
    if (std::isnan(error))
      error = INFINITY;
    if (error > worstError) {
      worstError = error;
      worst = index;
    }
  }
  if (differing == 0)
    return std::nullopt;
  return formatv("{0} of {1} elements differ, most at {2}: it is {3}, but {4} was expected",
                 differing, want.elementCount(), formatPosition(want.shape(), worst),
                 formatElement(got, worst), formatElement(want, worst))
      .str();
}

} // namespace mlc::io
