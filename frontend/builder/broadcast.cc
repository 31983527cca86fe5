#include "frontend/builder/broadcast.h"

#include "frontend/builder/layout.h"

namespace mlc::importer {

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
  b.check(fits, "sizes {} and {} do not broadcast", {x, y});
  return broadcastOf(x, y);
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
      b.check(either(equal(own, target[i]), equal(own, 1)), "size {} does not broadcast to {}",
              {own, target[i]});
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

} // namespace mlc::importer
