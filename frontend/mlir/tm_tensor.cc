// The operations that torch-mlir leaves beside linalg.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/mlir/foreign_operation.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlc::importer {
namespace {

// Whether the body does nothing but apply an `Op` to its two arguments.
template <typename Op>
bool isJust(mlir::Block &body) {
  auto op = mlir::dyn_cast<Op>(body.front());
  return op && body.getNumArguments() == 2 && op.getLhs() != op.getRhs() &&
         llvm::is_contained(body.getArguments(), op.getLhs()) &&
         llvm::is_contained(body.getArguments(), op.getRhs()) &&
         llvm::equal(body.back().getOperands(), op->getResults());
}

// Sums and products of floats run in f64, as PyTorch's do.
Tensors convertScan(ForeignOperation &foreign) {
  enum : uint8_t { Input, Output, Start };
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  const Tensor &x = operands[Input];
  int64_t axis = foreign.axis("dimension", x.rank());
  bool isInclusive = integersOf(foreign.attribute("inclusive"))[0] != 0;
  bool adds = isJust<mlir::arith::AddFOp>(foreign.body()),
       multiplies = isJust<mlir::arith::MulFOp>(foreign.body());
  Element type = adds || multiplies ? Element::F64 : widened(x.type);
  auto combine = [&](const Scalar &sofar, const Scalar &next) {
    return adds ? sofar + next : multiplies ? sofar * next : foreign.apply({sofar, next}).to(type);
  };
  Tensors inputs{x};
  if (!isInclusive)
    inputs.push_back(broadcastTo(b, unsqueeze(b, operands[Start], {axis}), x.shape));
  auto step = [&](const Scalars &state, const Scalars &elements) {
    const Scalar &isFirst = state[0];
    Scalar next = elements[0].to(type);
    if (isInclusive) {
      Scalar total = select(isFirst, next, combine(state[1], next));
      return Scalars{0, total, total};
    }
    Scalar before = select(isFirst, elements[1].to(type), state[1]);
    return Scalars{0, combine(before, next), before};
  };
  Tensor y = scan(b, x.type, inputs, axis, /*reverses=*/false,
                  {b.scalar(Element::Bool, 1), b.scalar(type, 0)}, step);
  bool wantsLast = foreign.op->getNumResults() == 2 && !foreign.op->getResult(1).use_empty();
  if (!wantsLast)
    return {y, operands[Start]};
  // An empty axis leaves the start as it is.
  Tensor start = b.withShape(unsqueeze(b, operands[Start], {axis}), x.shape.with(axis, 1));
  return {y, take(b, concat(b, {start, y}, axis), axis, x.shape[axis])};
}

// The updates are [count, the last axes of a slice...], and the indices [count, coordinates].
Tensors convertScatter(ForeignOperation &foreign) {
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  const Tensor &updates = operands[0], &data = operands[2];
  Integers indexed = checkedAxes(integersOf(foreign.attribute("dimension_map")), data.rank());
  Tensor indices = b.withShape(operands[1], {updates.shape[0], indexed.size()});
  Tensors positions;
  Integers axes = iota(0, data.rank()).map([&](int64_t axis) {
    int64_t own = axis - data.rank() + updates.rank();
    Dim size = data.shape[axis], extent = own > 0 ? updates.shape[own] : 1;
    b.check(lessEqual(extent, size), "a slice of {} does not fit in {}", {extent, size});
    if (!indexed.contains(axis)) {
      if (own <= 0)
        refuse("neither its indices nor its slices cover an axis");
      return own;
    }
    Access starts = along(b, take(b, indices, 1, indexed.indexOf(axis)), {0});
    positions.push_back(generate(b, Element::I64, updates.shape, {starts}, [&](const Point &p) {
      Scalar start = b.checkedIndex(p[0], size - extent + 1);
      return extent == 1 ? start : start + p.indices[own];
    }));
    return routine::byPosition;
  });
  return {scatter(b, data, updates, positions, axes, [&](const Scalar &old, const Scalar &update) {
    return foreign.apply({update, old});
  })};
}

// The bodies are such as `x <= y`, which is not strict, and puts NaN nowhere. In PyTorch NaN is the
// largest value, so where there is one, the body compares 1 for NaN and 0 for a number.
Scalar isStrictlyBefore(ForeignOperation &foreign, Scalars x, Scalars y) {
  for (auto [first, second] : llvm::zip_equal(x, y)) {
    if (first.isLiteral() || !isFloat(first.type()))
      continue;
    Scalar hasNan = isNan(first) | isNan(second);
    for (Scalar *number : {&first, &second})
      *number = select(hasNan, isNan(*number).to(number->type()), *number);
  }
  return foreign.apply(interleave(x, y)) & !foreign.apply(interleave(y, x));
}

Tensors convertSort(ForeignOperation &foreign) {
  return sortOperands(
      foreign, [&](const Scalars &x, const Scalars &y) { return isStrictlyBefore(foreign, x, y); });
}

// The operands are the values, perhaps their indices, and the two results' places.
Tensors convertTopK(ForeignOperation &foreign) {
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  const Tensor &x = operands[0];
  int64_t axis = foreign.axis("dimension", x.rank());
  Dim count = operands.back().shape[axis];
  b.check(lessEqual(count, x.shape[axis]), "k is larger than the axis: {} and {}",
          {count, x.shape[axis]});
  Tensor positions =
      sortedPositions(b, {x}, axis, count, [&](const Scalars &first, const Scalars &second) {
        return isStrictlyBefore(foreign, first, second);
      });
  return {takeAlong(b, x, positions, axis),
          operands.size() == 4 ? takeAlong(b, b.withShape(operands[1], x.shape), positions, axis)
                               : convert(b, positions, operands.back().type)};
}

// A query that sees no key gives zeros, as in PyTorch.
Tensors convertAttention(ForeignOperation &foreign) {
  enum : uint8_t { Queries, Keys, Values, Mask };
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  for (mlir::NamedAttribute attribute : foreign.op->getAttrs())
    if (attribute.getName() != "scale" && attribute.getName() != "operandSegmentSizes")
      refuse("its attribute " + quote(attribute.getName()) + " is unknown");
  int64_t last = operands[Queries].rank() - 1;
  Tensor products = matmul(b, operands[Queries], moveAxis(b, operands[Keys], last - 1, last));
  auto given = mlir::dyn_cast_if_present<mlir::FloatAttr>(foreign.attribute("scale"));
  Scalar scale = given ? b.scalar(products.type, given.getValueAsDouble())
                       : 1 / sqrt(b.scalar(products.type, operands[Queries].shape.back()));
  Tensors inputs = Tensors{products} + operands.slice(Mask, operands.size() - 1);
  Tensor scores = elementwise(b, products.type, inputs, [&](const Point &p) {
    Scalar score = p[0] * scale;
    if (inputs.size() == 1)
      return score;
    return p[1].type() == Element::Bool ? select(p[1], score, kHidden)
                                        : score + p[1].to(score.type());
  });

  Reduction keys(b, scores.shape, {scores.rank() - 1});
  Access top = keys.spread(keys.extreme(scores, /*largest=*/true));
  Tensor terms = generate(b, scores.type, scores.shape, {whole(b, scores), top},
                          [](const Point &p) { return exp(p[0] - p[1]); });
  Tensor weights =
      generate(b, scores.type, scores.shape, {whole(b, terms), keys.spread(keys.sum(terms)), top},
               [&](const Point &p) { return select(p[2] == kHidden, 0, p[0] / p[1]); });
  return {convert(b, matmul(b, weights, operands[Values]), operands.back().type)};
}

} // namespace

bool convertTmTensor(mlir::Operation *op) {
  auto convert = llvm::StringSwitch<Tensors (*)(ForeignOperation &)>(op->getName().getStringRef())
                     .Case("tm_tensor.attention", convertAttention)
                     .Case("tm_tensor.scan", convertScan)
                     .Case("tm_tensor.scatter", convertScatter)
                     .Case("tm_tensor.sort", convertSort)
                     .Case("tm_tensor.topk", convertTopK)
                     .Default(nullptr);
  if (!convert)
    return false;
  ForeignOperation foreign(op);
  foreign.replaceWith(convert(foreign));
  return true;
}

} // namespace mlc::importer
