// Operators that make a tensor from little or nothing.
#include "frontend/builder/constants.h"
#include "frontend/builder/generic.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

Results constant(const Node &n) {
  for (llvm::StringRef name : {"value", "sparse_value"})
    if (n.has(name))
      return n.tensor(name);
  if (n.has("value_int"))
    return n.b.fromElements(Element::I64, {}, {n.integer("value_int")});
  if (n.has("value_float"))
    return n.b.fromElements(Element::F32, {}, {n.real("value_float")});
  if (n.has("value_ints"))
    return constantVector(n.b, Element::I64, n.integers("value_ints"));
  if (n.has("value_floats"))
    return constantVector(n.b, Element::F32, n.reals("value_floats").as<float>());
  refuse("it has no value that is a number or a tensor of numbers");
}

Results constantOfShape(const Node &n) {
  Builder &b = n.b;
  Tensor value = n.has("value") ? n.tensor("value") : b.fromElements(Element::F32, {}, {0});
  Shape shape = b.dimsOf(n[0]).map([&](Dim size) { return b.checkedSize(size); });
  if (isSmall(shape))
    return generate(b, value.type, shape, {}, [&](const Point &) { return b.only(value); });
  return b.filled(value.type, shape, b.only(value));
}

Results range(const Node &n) {
  Builder &b = n.b;
  Scalar start = b.only(n[0]);
  Scalar limit = b.only(n[1]);
  Scalar delta = b.only(n[2]);
  Dim count;
  if (isFloat(start.type())) {
    b.checkAtRunTime(delta != 0, "its delta is 0");
    count = b.dimOf(ceil((limit - start).to(Element::F64) / delta.to(Element::F64)));
  } else {
    Dim step = b.dimOf(delta);
    for (const Scalar &number : {start, limit, delta})
      b.checkSummand(b.dimOf(number), "its start, limit or delta");
    Dim distance = b.dimOf(limit) - b.dimOf(start);
    b.check(negation(equal(step, 0)), "its delta is 0");
    count = ceilDiv(select(less(step, 0), -distance, distance), max(step, -step));
  }
  return generate(
      b, n[0].type, {max(count, 0)}, {},
      [&](const Point &p) { return start + p.indices[0].to(start.type()) * delta; }, n.tensors());
}

Results eyeLike(const Node &n) {
  expectRank(n[0], 2, "its input");
  return generate(n.b, n.element("dtype", n[0].type), n[0].shape, {},
                  [&](const Point &p) { return p.indices[1] - p.indices[0] == n.integer("k"); });
}

Results oneHot(const Node &n) {
  Builder &b = n.b;
  int64_t axis = n.axis(n[0].rank() + 1);
  Dim depth = b.checkedSize(b.dimOf(b.only(n[1])));
  Scalars values = b.elementsOf(b.withShape(n[2], {2}));
  auto choose = [&](const Point &p) {
    Scalar hot = b.index(p[0]);
    return select(select(hot < 0, hot + depth, hot) == p.indices[axis], values[1], values[0]);
  };
  return generate(b, n[2].type, n[0].shape.inserting(axis, depth),
                  {along(b, n[0], iota(0, n[0].rank() + 1).without(axis))}, choose, {n[2]});
}

} // namespace

Family generatorOperators() {
  return {"Constants",
          {
              {"Constant", constant},
              {"ConstantOfShape", constantOfShape},
              {"EyeLike", eyeLike},
              {"OneHot", oneHot},
              {"Range", range},
          }};
}

} // namespace mlc::importer
