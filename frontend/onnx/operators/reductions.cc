// Reductions over axes, running totals and losses.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

using Reducer = Tensor (*)(Builder &, const Reduction &, const Tensor &);
using Function = Scalar (*)(const Scalar &);

Tensor map(Builder &b, const Tensor &x, Function function) {
  return elementwise(b, x.type, {x}, [&](const Point &p) { return function(p[0]); });
}

Tensor sumOf(Builder &b, const Reduction &over, const Tensor &x, Function function) {
  return over.reduce(b.scalar(widened(x.type), 0), x, {},
                     [&](const Point &p) { return p.accumulator + function(p[0]); });
}

Tensor sum(Builder &, const Reduction &over, const Tensor &x) { return over.sum(x); }
Tensor mean(Builder &, const Reduction &over, const Tensor &x) { return over.mean(x); }
Tensor largest(Builder &, const Reduction &over, const Tensor &x) { return over.extreme(x, true); }
Tensor smallest(Builder &, const Reduction &over, const Tensor &x) {
  return over.extreme(x, false);
}
Tensor normL1(Builder &b, const Reduction &over, const Tensor &x) { return sumOf(b, over, x, abs); }
Tensor logSum(Builder &b, const Reduction &over, const Tensor &x) {
  return map(b, over.sum(x), log);
}

Tensor sumOfSquares(Builder &b, const Reduction &over, const Tensor &x) {
  return sumOf(b, over, x, [](const Scalar &value) { return value * value; });
}

Tensor normL2(Builder &b, const Reduction &over, const Tensor &x) {
  return map(b, sumOfSquares(b, over, x), sqrt);
}

Tensor productOf(Builder &b, const Reduction &over, const Tensor &x) {
  return over.reduce(b.scalar(widened(x.type), 1), x, {},
                     [](const Point &p) { return p.accumulator * p[0]; });
}

Tensor logSumExp(Builder &b, const Reduction &over, const Tensor &given) {
  Tensor x = isFloat(given.type) ? given : convert(b, given, Element::F64);
  // Subtracting an infinite maximum would give NaN.
  Tensor shift = map(b, over.extreme(x, true), [](const Scalar &top) {
    return select(abs(top) < std::numeric_limits<double>::infinity(), top, 0);
  });
  Tensor total = over.reduce(b.scalar(shift.type, 0), x, {shift},
                             [](const Point &p) { return p.accumulator + exp(p[0] - p[1]); });
  return elementwise(b, total.type, {total, shift},
                     [](const Point &p) { return log(p[0]) + p[1]; });
}

template <Reducer reducer>
Results reduce(const Node &n) {
  Integers axes = checkedAxes(n.axes(1).value_or(Integers()), n[0].rank());
  if (axes.empty() && !n.flag("noop_with_empty_axes"))
    axes = iota(0, n[0].rank());
  Reduction over(n.b, n[0].shape, axes);
  Tensor result = convert(n.b, reducer(n.b, over, n[0]), n[0].type);
  return n.flag("keepdims") ? over.keepDims(result) : result;
}

Results position(const Node &n) {
  Reduction over(n.b, n[0].shape, {n.axis(n[0].rank())});
  n.b.check(
      either(less(0, over.count()), equal(product(n[0].shape.without(n.axis(n[0].rank()))), 0)),
      "the axis is empty");
  Tensor result = over.positionOfExtreme(n[0], n.type() == "ArgMax", n.flag("select_last_index"));
  return n.flag("keepdims") ? over.keepDims(result) : result;
}

Results runningTotal(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  int64_t axis = checkedAxis(b.constant(b.dimOf(b.only(n[1])), "its axis"), x.rank());
  bool multiplies = n.type() == "CumProd";
  // A float would stop growing once its last digit outweighs the terms.
  Scalar identity = b.scalar(isFloat(x.type) ? Element::F64 : x.type, multiplies);
  auto step = [&](const Scalars &state, const Scalars &elements) {
    Scalar element = elements[0].to(identity.type());
    Scalar after = multiplies ? state[0] * element : state[0] + element;
    return Scalars{after, n.flag("exclusive") ? state[0] : after};
  };
  return scan(b, x.type, {x}, axis, n.flag("reverse"), {identity}, step);
}

} // namespace

Family reductionOperators() {
  constexpr llvm::StringLiteral kAxes = "Binds `axes`.";
  return {"Reductions",
          {
              {"ArgMax", position},
              {"ArgMin", position},
              {"CumProd", runningTotal, "Binds `axis`."},
              {"CumSum", runningTotal, "Binds `axis`."},
              {"NegativeLogLikelihoodLoss", byFunctionBody},
              {"ReduceL1", reduce<normL1>, kAxes},
              {"ReduceL2", reduce<normL2>, kAxes},
              {"ReduceLogSum", reduce<logSum>, kAxes},
              {"ReduceLogSumExp", reduce<logSumExp>, kAxes},
              {"ReduceMax", reduce<largest>, kAxes},
              {"ReduceMean", reduce<mean>, kAxes},
              {"ReduceMin", reduce<smallest>, kAxes},
              {"ReduceProd", reduce<productOf>, kAxes},
              {"ReduceSum", reduce<sum>, kAxes},
              {"ReduceSumSquare", reduce<sumOfSquares>, kAxes},
              {"SoftmaxCrossEntropyLoss", byFunctionBody},
          }};
}

} // namespace mlc::importer
