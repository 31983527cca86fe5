#include "frontend/onnx/builder/generic.h"

#include "frontend/onnx/builder/layout.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// A linalg.generic before it is emitted. The first `rank` loops are the result's axes.
struct Nest {
  Element type;
  Shape sizes;
  int64_t rank;
  List<Access> inputs;
  // Only for a reduction.
  std::optional<Scalar> initial;
};

void unifySizes(Builder &b, Nest &nest) {
  for (Access &input : nest.inputs) {
    expectRank(input.tensor, input.subscripts.size(), "an input");
    Shape wanted = input.tensor.shape;
    for (int64_t i = 0; i < wanted.size(); ++i)
      if (auto plain = dyn_cast<AffineDimExpr>(input.subscripts[i]))
        wanted[i] = nest.sizes[plain.getPosition()];
    input.tensor = b.withShape(input.tensor, wanted);
  }
  nest.sizes = nest.sizes.map([&](Dim size) { return b.resolve(size); });
  for (Access &input : nest.inputs)
    input.tensor = b.resolve(input.tensor);
}

// Runs the loops now, and emits only the scalar operations that do not fold.
Tensor evaluate(Builder &b, const Nest &nest, Body body) {
  Integers sizes = nest.sizes.map([](Dim size) { return size.constant(); });
  SmallVector<int64_t> strides = computeSuffixProduct(sizes);
  int64_t steps = product(nest.sizes.from(nest.rank)).constant();
  Scalars results;
  for (int64_t i = 0, count = product(nest.sizes).constant(); i < count; ++i) {
    SmallVector<int64_t> position = mlir::delinearize(i, strides);
    Point point;
    for (int64_t index : position)
      point.indices.push_back(b.index(index));
    for (const Access &input : nest.inputs) {
      SmallVector<int64_t, 4> at =
          AffineMap::get(sizes.size(), 0, input.subscripts, b.ir.getContext()).compose(position);
      point.inputs.push_back(b.extract(input.tensor, Scalars(at.begin(), at.end())));
    }
    if (i % steps == 0)
      results.push_back(nest.initial.value_or(Scalar()));
    point.accumulator = results.back();
    results.back() = b.scalar(nest.type, body(point));
  }
  return b.fromElements(nest.type, nest.sizes.first(nest.rank), results);
}

bool isKnownScalar(const Tensor &tensor) { return tensor.isKnown() && product(tensor.shape) == 1; }

Tensor emit(Builder &b, const Nest &nest, Tensor result, Body body) {
  List<Access> operands;
  llvm::copy_if(nest.inputs, std::back_inserter(operands),
                [](const Access &input) { return !isKnownScalar(input.tensor); });
  // linalg takes each loop's size from an operand, so a window needs one that is never read.
  Integers unsized;
  for (int64_t i = nest.rank; i < nest.sizes.size(); ++i)
    if (llvm::none_of(operands, [&](const Access &a) { return a.subscripts.contains(loop(b, i)); }))
      unsized.push_back(i);
  if (!unsized.empty())
    operands.push_back(along(b, b.empty(nest.type, nest.sizes.pick(unsized)), unsized));
  operands.push_back(whole(b, result));

  List<Value> values = operands.map([](const Access &access) { return access.tensor.value; });
  List<AffineMap> maps = operands.map([&](const Access &access) {
    return AffineMap::get(nest.sizes.size(), 0, access.subscripts, b.ir.getContext());
  });
  SmallVector<utils::IteratorType> iterators(nest.rank, utils::IteratorType::parallel);
  iterators.resize(nest.sizes.size(), utils::IteratorType::reduction);
  auto generic =
      linalg::GenericOp::create(b.ir, b.loc, result.value.getType(), ValueRange(values).drop_back(),
                                result.value, maps, iterators);

  Block *block = &generic.getRegion().emplaceBlock();
  Builder::Inside inside(b, block);
  for (const Access &operand : operands)
    block->addArgument(b.typeOf(operand.tensor.type), b.loc);
  Point point;
  unsigned next = 0;
  for (const Access &input : nest.inputs) {
    Element type = input.tensor.type;
    point.inputs.push_back(isKnownScalar(input.tensor)
                               ? b.only(input.tensor)
                               : Scalar(b, block->getArgument(next++), type).to(widened(type)));
  }
  for (int64_t i = 0; i < nest.sizes.size(); ++i)
    point.indices.emplace_back(b, linalg::IndexOp::create(b.ir, b.loc, i), Element::Index);
  point.accumulator = Scalar(b, block->getArguments().back(), nest.type);
  linalg::YieldOp::create(b.ir, b.loc, b.scalar(nest.type, body(point)).value());
  result.value = generic.getResult(0);
  return result;
}

Tensor build(Builder &b, Nest nest, Body body, const Tensors &captured) {
  unifySizes(b, nest);
  Shape shape = nest.sizes.first(nest.rank);
  if (shape.contains(0))
    return isSmall(shape) ? b.fromElements(nest.type, shape, {}) : b.empty(nest.type, shape);
  bool isEmpty = nest.sizes.contains(0);
  if (!isEmpty && isSmall(nest.sizes) &&
      llvm::all_of(nest.inputs, [](const Access &input) { return input.tensor.isKnown(); }) &&
      llvm::all_of(captured, [](const Tensor &tensor) { return tensor.isKnown(); }))
    return evaluate(b, nest, body);
  Tensor result =
      nest.initial ? b.filled(nest.type, shape, *nest.initial) : b.empty(nest.type, shape);
  return isEmpty ? result : emit(b, nest, result, body);
}

Dim broadcastSizes(Builder &b, Dim x, Dim y) {
  x = b.resolve(x);
  y = b.resolve(y);
  if (x == y || x == 1 || y == 1)
    return x == 1 ? y : x;
  if (!mayStretch(x, y) && !mayStretch(y, x))
    return b.unify(x, y);
  Dim fits = equal(x, y);
  for (auto [one, other] : {std::pair(x, y), std::pair(y, x)})
    if (mayStretch(one, other))
      fits = either(fits, equal(one, 1));
  b.check(fits, "sizes " + x.str() + " and " + y.str() + " do not broadcast");
  return broadcastOf(x, y);
}

} // namespace

AffineExpr loop(Builder &b, int64_t position) { return b.ir.getAffineDimExpr(position); }

Subscripts loops(Builder &b, const Integers &positions) {
  return positions.map([&](int64_t position) { return loop(b, position); });
}

Tensor generate(Builder &b, Element type, const Shape &shape, const List<Access> &inputs, Body body,
                const Tensors &captured) {
  return build(b, {type, shape, shape.size(), inputs, std::nullopt}, body, captured);
}

Tensor accumulate(Builder &b, const Scalar &initial, const Shape &shape, const Shape &reduced,
                  const List<Access> &inputs, Body body, const Tensors &captured) {
  return build(b, {initial.type(), shape + reduced, shape.size(), inputs, initial}, body, captured);
}

Shape broadcastShapes(Builder &b, const List<Shape> &shapes) {
  Shape result;
  for (const Shape &shape : shapes) {
    Shape before = result;
    result = Shape(std::max<int64_t>(shape.size() - result.size(), 0), 1) + result;
    for (int64_t i = 0, skipped = result.size() - shape.size(); i < shape.size(); ++i) {
      Dim &size = result[skipped + i];
      if (equal(size, shape[i]) == 0 && equal(size, 1) == 0 && equal(shape[i], 1) == 0)
        mismatch("the shapes " + describe(before) + " and " + describe(shape) +
                 " do not broadcast");
      size = broadcastSizes(b, size, shape[i]);
    }
  }
  return result;
}

Tensor stretch(Builder &b, const Tensor &given, const Shape &shape) {
  if (given.rank() > shape.size())
    mismatch("the shape " + describe(given.shape) + " does not broadcast to " + describe(shape));
  Tensor tensor = b.resolve(given);
  Shape target = shape.from(shape.size() - tensor.rank());
  Integers undecided;
  for (int64_t i = 0; i < tensor.rank(); ++i) {
    Dim own = tensor.shape[i];
    target[i] = own == 1 ? own : b.resolve(target[i]);
    if (own != target[i] && target[i] != 1 && mayStretch(own, target[i])) {
      b.check(either(equal(own, target[i]), equal(own, 1)),
              "size " + own.str() + " does not broadcast to " + target[i].str());
      undecided.push_back(i);
    }
  }
  Shape stretched = tensor.shape;
  for (int64_t i : undecided)
    stretched[i] = target[i];
  auto repeat = [&](const Point &p) {
    Scalars at = p.indices;
    for (int64_t i : undecided)
      at[i] = at[i] * negation(equal(tensor.shape[i], 1));
    return b.extract(tensor, at);
  };
  return b.withShape(undecided.empty() ? tensor
                                       : generate(b, tensor.type, stretched, {}, repeat, {tensor}),
                     target);
}

Access broadcast(Builder &b, const Tensor &tensor, const Shape &shape) {
  Access access{stretch(b, tensor, shape)};
  for (int64_t i = 0, skipped = shape.size() - tensor.rank(); i < tensor.rank(); ++i) {
    bool repeats = access.tensor.shape[i] == 1 && shape[skipped + i] != 1;
    access.subscripts.push_back(repeats ? b.ir.getAffineConstantExpr(0) : loop(b, skipped + i));
  }
  return access;
}

Tensor broadcastTo(Builder &b, const Tensor &tensor, const Shape &shape) {
  Access access = broadcast(b, tensor, shape);
  if (Shape(shape.size() - tensor.rank(), 1) + access.tensor.shape ==
      shape.map([&](Dim size) { return b.resolve(size); }))
    return reshape(b, access.tensor, shape);
  return generate(b, tensor.type, shape, {access}, [](const Point &p) { return p[0]; });
}

Tensor elementwise(Builder &b, Element type, const Tensors &inputs, Body body) {
  Shape shape = broadcastShapes(b, inputs.map([](const Tensor &input) { return input.shape; }));
  return generate(b, type, shape,
                  inputs.map([&](const Tensor &input) { return broadcast(b, input, shape); }),
                  body);
}

Tensor convert(Builder &b, const Tensor &tensor, Element type) {
  if (tensor.type == type)
    return tensor;
  return elementwise(b, type, {tensor}, [](const Point &p) { return p[0]; });
}

Reduction::Reduction(Builder &b, const Shape &shape, Integers reduced)
    : b(b), shape(shape), axes(std::move(reduced)) {
  llvm::sort(axes);
  llvm::copy_if(iota(0, shape.size()), std::back_inserter(kept),
                [&](int64_t axis) { return !axes.contains(axis); });
}

Tensor Reduction::reduce(const Scalar &initial, const Tensor &full, const Tensors &partial,
                         Body body) const {
  Integers order = kept + axes;
  List<Access> inputs{
      along(b, full, iota(0, shape.size()).map([&](int64_t axis) { return order.indexOf(axis); }))};
  for (const Tensor &tensor : partial)
    inputs.push_back(whole(b, tensor));
  return accumulate(b, initial, shape.pick(kept), shape.pick(axes), inputs, body);
}

Tensor Reduction::sum(const Tensor &full) const {
  return reduce(b.scalar(widened(full.type), 0), full, {},
                [](const Point &p) { return p.accumulator + p[0]; });
}

Tensor Reduction::mean(const Tensor &full) const {
  Tensor total = sum(full);
  Scalar divisor = b.scalar(total.type, isFloat(total.type) ? count() : max(count(), 1));
  return elementwise(b, total.type, {total}, [&](const Point &p) { return p[0] / divisor; });
}

Tensor Reduction::extreme(const Tensor &full, bool largest) const {
  return reduce(largest ? lowest(b, full.type) : highest(b, full.type), full, {},
                [&](const Point &p) {
                  return largest ? max(p.accumulator, p[0]) : min(p.accumulator, p[0]);
                });
}

// Two plain reductions vectorise, where one that carries a value and its position does not.
Tensor Reduction::positionOfExtreme(const Tensor &full, bool largest, bool last) const {
  Scalar none = last ? lowest(b, Element::I64) : highest(b, Element::I64);
  return reduce(none, full, {extreme(full, largest)}, [&](const Point &p) {
    Scalar position = select((p[0] == p[1]) | isNan(p[0]), p.indices.back().to(Element::I64), none);
    return last ? max(p.accumulator, position) : min(p.accumulator, position);
  });
}

Tensor Reduction::keepDims(const Tensor &result) const { return unsqueeze(b, result, axes); }

Scalar lowest(Builder &b, Element type) {
  if (isFloat(type))
    return b.scalar(widened(type), -std::numeric_limits<double>::infinity());
  return b.scalar(type, isUnsigned(type) ? 0 : llvm::minIntN(bitsOf(type)));
}

Scalar highest(Builder &b, Element type) {
  if (isFloat(type))
    return b.scalar(widened(type), std::numeric_limits<double>::infinity());
  return b.scalar(type, llvm::maxUIntN(bitsOf(type) - (isUnsigned(type) ? 0 : 1)));
}

Element accumulatorOf(Element type) {
  return !isFloat(type) && bitsOf(type) < 32 ? Element::I32 : widened(type);
}

Scalar multiplyAdd(const Point &point) {
  Element type = point.accumulator.type();
  Scalar term = point[0].to(type);
  for (const Scalar &factor : point.inputs.from(1))
    term = term * factor.to(type);
  return point.accumulator + term;
}

Tensor contract(Builder &b, const List<Labelled> &operands, const Integers &result) {
  Integers order = result;
  std::map<int64_t, Dim> sizes;
  for (const auto &[tensor, labels] : operands) {
    expectRank(tensor, labels.size(), "an input");
    for (int64_t i = 0; i < labels.size(); ++i) {
      Dim &size = sizes.try_emplace(labels[i], tensor.shape[i]).first->second;
      if (labels[i] < 0 && equal(size, tensor.shape[i]) == 0)
        mismatch("the shapes " + describe(operands[0].tensor.shape) + " and " +
                 describe(tensor.shape) + " cannot be multiplied");
      size =
          labels[i] < 0 ? b.unify(size, tensor.shape[i]) : broadcastSizes(b, size, tensor.shape[i]);
      if (!order.contains(labels[i]))
        order.push_back(labels[i]);
    }
  }
  auto sizesOf = [&](const Integers &labels) {
    return labels.map([&](int64_t label) { return b.resolve(sizes[label]); });
  };
  // A broadcast axis is dropped, since only plain loops make a contraction to linalg.
  List<Access> inputs = operands.map([&](const Labelled &operand) {
    Shape wanted = sizesOf(operand.labels);
    Tensor tensor = stretch(b, operand.tensor, wanted);
    Integers kept;
    llvm::copy_if(iota(0, tensor.rank()), std::back_inserter(kept),
                  [&](int64_t i) { return tensor.shape[i] != 1 || wanted[i] == 1; });
    return along(
        b, reshape(b, tensor, tensor.shape.pick(kept)),
        operand.labels.pick(kept).map([&](int64_t label) { return order.indexOf(label); }));
  });
  Element type = accumulatorOf(operands[0].tensor.type);
  if (order.size() > result.size())
    return accumulate(b, b.scalar(type, 0), sizesOf(result), sizesOf(order.from(result.size())),
                      inputs, multiplyAdd);
  return generate(b, type, sizesOf(result), inputs, [&](const Point &p) {
    return p.inputs.size() == 1 ? p[0] : p[0].to(type) * p[1].to(type);
  });
}

Tensor matmul(Builder &b, const Tensor &left, const Tensor &right) {
  if (left.rank() == 0 || right.rank() == 0)
    mismatch("a scalar cannot be multiplied as a matrix");
  constexpr int64_t kRow = -1;
  constexpr int64_t kColumn = -2;
  constexpr int64_t kDepth = -3;
  int64_t batch = std::max<int64_t>(std::max(left.rank(), right.rank()) - 2, 0);
  auto labelled = [&](const Tensor &tensor, const Integers &matrix) -> Labelled {
    if (tensor.rank() == 1)
      return {tensor, {kDepth}};
    return {tensor, iota(batch + 2 - tensor.rank(), batch) + matrix};
  };
  Integers result = iota(0, batch);
  if (left.rank() > 1)
    result.push_back(kRow);
  if (right.rank() > 1)
    result.push_back(kColumn);
  return contract(b, {labelled(left, {kRow, kDepth}), labelled(right, {kDepth, kColumn})}, result);
}

} // namespace mlc::importer
