#include "frontend/onnx/operators/ml/scores.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/labels.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/normalization.h"

#include <numbers>

namespace mlc::importer {
namespace {

// The standard normal distribution's quantile: Winitzki's estimate of the inverse of erf, which two
// of Newton's steps make exact.
Scalar probit(const Scalar &probability) {
  using std::numbers::pi;
  constexpr double kFit = 0.147;
  Scalar y = 2 * probability.to(Element::F64) - 1;
  Scalar logarithm = log((1 - y) * (1 + y)), middle = 2 / (pi * kFit) + logarithm / 2;
  Scalar size = sqrt(sqrt(middle * middle - logarithm / kFit) - middle),
         x = select(y < 0, -size, size);
  for (int step = 0; step < 2; ++step)
    x = x - (mathFunction("erf", x) - y) * exp(x * x) * (std::sqrt(pi) / 2);
  return select(abs(y) == 1, y * std::numeric_limits<double>::infinity(), x * std::numbers::sqrt2);
}

// A score of 0 stays 0. ONNX Runtime takes any within 1e-7 for that.
Tensor softmaxOfNonzeros(Builder &b, const Tensor &scores) {
  auto isZero = [](const Scalar &score) { return abs(score) <= 1e-7; };
  Tensor hidden = elementwise(b, scores.type, {scores}, [&](const Point &p) {
    return select(isZero(p[0]), lowest(b, scores.type), p[0]);
  });
  return elementwise(b, scores.type, {scores, softmaxOver(b, hidden, {1})},
                     [&](const Point &p) { return select(isZero(p[0]), 0, p[1]); });
}

} // namespace

Tensor featureRows(const Node &n) {
  Tensor x = asRows(n.b, n[0]);
  expectRank(x, 2, "its input");
  return convert(n.b, x, x.type == Element::F64 ? x.type : Element::F32);
}

Tensor constantOf(Builder &b, Element type, const Shape &shape, const List<double> &numbers) {
  if (product(shape) != numbers.size())
    refuse("one of its attributes has " + llvm::Twine(numbers.size()) + " numbers, where " +
           describe(shape) + " are needed");
  return type == Element::F64 ? constantArray(b, type, shape, numbers)
                              : constantArray(b, type, shape, numbers.as<float>());
}

List<double> numbersOf(const Node &n, llvm::StringRef name) {
  std::string tensor = (name + "_as_tensor").str();
  return n.has(tensor) ? numbersIn(n.tensor(tensor)) : n.reals(name);
}

List<std::string> classNamesOf(const Node &n, llvm::StringRef numbers) {
  if (List<llvm::StringRef> names = n.texts("classlabels_strings"); !names.empty())
    return names.map([](llvm::StringRef name) { return name.str(); });
  return n.integers(numbers).map([](int64_t number) { return std::to_string(number); });
}

Tensor classesOf(const Node &n, llvm::StringRef numbers) {
  n.labels().offerClasses(classNamesOf(n, numbers));
  if (List<llvm::StringRef> names = n.texts("classlabels_strings"); !names.empty())
    return n.labels().encode(n.b, {names.size()}, names);
  if (n.integers(numbers).empty())
    refuse("it has no classes");
  return constantVector(n.b, Element::I64, n.integers(numbers));
}

Tensor shifted(Builder &b, const Tensor &scores, const List<double> &offsets) {
  Shape shape = offsets.size() == 1 ? Shape() : scores.shape.from(1);
  return offsets.empty() ? scores : add(b, scores, constantOf(b, scores.type, shape, offsets));
}

Tensor bestClass(Builder &b, const Tensor &classes, const Tensor &scores) {
  Tensor checked = b.withShape(scores, scores.shape.with(1, classes.shape[0]));
  return gather(b, classes,
                Reduction(b, checked.shape, {1}).positionOfExtreme(checked, true, false), 0);
}

Tensor withComplement(Builder &b, const Tensor &scores, double top) {
  return generate(b, scores.type, scores.shape.with(1, 2), {along(b, squeeze(b, scores, {1}), {0})},
                  [&](const Point &p) { return select(p.indices[1] == 0, top - p[0], p[0]); });
}

Transform transformOf(const Node &n) {
  List<llvm::StringRef> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(names.indexOf(n.choice("post_transform", names)));
}

Tensor transformScores(Builder &b, const Tensor &scores, Transform transform, Element type) {
  switch (transform) {
  case Transform::None:
    return convert(b, scores, type);
  case Transform::Softmax:
    return convert(b, softmaxOver(b, scores, {1}), type);
  case Transform::Logistic:
    return elementwise(b, type, {scores}, [](const Point &p) { return 1 / (1 + exp(-p[0])); });
  case Transform::SoftmaxZero:
    return convert(b, softmaxOfNonzeros(b, scores), type);
  case Transform::Probit:
    return elementwise(b, type, {scores}, [](const Point &p) { return probit(p[0]); });
  }
  refuse("its post_transform is unknown");
}

} // namespace mlc::importer
