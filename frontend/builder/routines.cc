#include "frontend/builder/routines.h"

#include "frontend/builder/generic.h"

using namespace mlir;

namespace mlc::importer {
namespace {

using Elements = List<Element>;

List<Value> valuesOf(const Tensors &tensors) {
  return tensors.map([](const Tensor &tensor) { return tensor.value; });
}

Elements typesOf(const Tensors &tensors) {
  return tensors.map([](const Tensor &tensor) { return tensor.type; });
}

Tensors allWithShape(Builder &b, const Tensors &tensors, const Shape &shape) {
  return tensors.map([&](const Tensor &tensor) { return b.withShape(tensor, shape); });
}

// Gives the routine its body, and returns its result, which is like `output`.
Tensor finish(Builder &b, Operation *op, const Tensor &output, const Elements &arguments,
              const Elements &results, function_ref<Scalars(const Scalars &)> body) {
  Block *block = &op->getRegion(0).emplaceBlock();
  Builder::Inside inside(b, block);
  Scalars yielded = body(arguments.map([&](Element type) {
    return Scalar(b, block->addArgument(b.typeOf(type), b.loc), type).to(widened(type));
  }));
  routine::YieldOp::create(b.ir, b.loc, iota(0, results.size()).map([&](int64_t i) {
    return b.scalar(results[i], yielded[i]).value();
  }));
  return {op->getResult(0), output.type, output.shape};
}

Tensor finish(Builder &b, Operation *op, const Tensor &output, const Tensors &items,
              Relation holds) {
  return finish(b, op, output, typesOf(items + items), {Element::Bool}, [&](const Scalars &x) {
    return Scalars{holds(x.first(items.size()), x.from(items.size()))};
  });
}

Tensor finish(Builder &b, Operation *op, const Tensor &output, Element value, Combiner combine) {
  return finish(b, op, output, {output.type, value}, {output.type},
                [&](const Scalars &x) { return Scalars{combine(x[0], x[1])}; });
}

} // namespace

Scalar isBelow(const Scalar &x, const Scalar &y) { return (!(x >= y)) & !isNan(x); }

Tensor sortedPositions(Builder &b, const Tensors &given, int64_t axis, Dim count,
                       Relation isBefore) {
  Tensors keys = allWithShape(b, given, given[0].shape);
  Tensor output = b.empty(Element::I64, keys[0].shape.with(axis, count));
  if (output.shape.contains(0))
    return output;
  auto op = routine::SortOp::create(b.ir, b.loc, output.value.getType(), valuesOf(keys),
                                    output.value, b.ir.getIndexAttr(axis));
  return finish(b, op, output, keys, isBefore);
}

Tensor takeAlong(Builder &b, const Tensor &tensor, const Tensor &positions, int64_t axis) {
  auto read = [&](const Point &p) { return b.extract(tensor, p.indices.with(axis, p[0])); };
  return generate(b, tensor.type, positions.shape, {whole(b, positions)}, read, {tensor});
}

Tensor findAmong(Builder &b, const Tensor &x, const Tensor &keys) {
  int64_t count = keys.shape[0].constant();
  if (count == 0)
    return b.filled(Element::I64, x.shape, 0);
  Tensor order =
      sortedPositions(b, {keys}, 0, count, [](const Scalars &first, const Scalars &second) {
        return isBelow(first[0], second[0]);
      });
  Tensor sorted = takeAlong(b, keys, order, 0);
  auto search = [&](const Point &p) {
    Scalar place = b.index(0);
    for (int64_t left = count; left > 1; left -= left / 2)
      place = select(isBelow(p[0], b.extract(sorted, {place + left / 2})), place, place + left / 2);
    Scalar key = b.extract(sorted, {place});
    return select(isBelow(p[0], key) | isBelow(key, p[0]), count, b.extract(order, {place}));
  };
  return generate(b, Element::I64, x.shape, {whole(b, x)}, search, {sorted, order});
}

Tensor scan(Builder &b, Element type, const Tensors &given, int64_t axis, bool reverses,
            const Scalars &initial, function_ref<Scalars(const Scalars &, const Scalars &)> step) {
  Tensors inputs = allWithShape(b, given, given[0].shape);
  Tensor output = b.empty(type, inputs[0].shape);
  if (output.shape.contains(0))
    return output;
  Elements state = initial.map([](const Scalar &start) { return start.type(); });
  auto op = routine::ScanOp::create(
      b.ir, b.loc, output.value.getType(),
      initial.map([](const Scalar &start) { return start.value(); }) + valuesOf(inputs),
      output.value, b.ir.getIndexAttr(axis), reverses ? b.ir.getUnitAttr() : nullptr);
  return finish(
      b, op, output, state + typesOf(inputs), state + Elements{type},
      [&](const Scalars &x) { return step(x.first(state.size()), x.from(state.size())); });
}

Tensor scatter(Builder &b, const Tensor &data, const Tensor &values, const Tensors &positions,
               const Integers &axes, Combiner combine) {
  Tensors inputs = allWithShape(b, Tensors{values} + positions, values.shape);
  if (inputs[0].shape.contains(0))
    return data;
  auto op = routine::ScatterOp::create(b.ir, b.loc, data.value.getType(), valuesOf(inputs),
                                       data.value, axes);
  return finish(b, op, data, values.type, combine);
}

Tensor suppress(Builder &b, Dim limit, const Tensor &counts, const Tensors &given,
                Relation conflict) {
  Tensors items = allWithShape(b, given, given[0].shape);
  Tensor output = b.empty(Element::Bool, items[0].shape);
  if (output.shape.contains(0))
    return output;
  List<Value> bounds{b.index(limit).value(), b.withShape(counts, output.shape.first(1)).value};
  auto op = routine::SuppressOp::create(b.ir, b.loc, output.value.getType(),
                                        bounds + valuesOf(items), output.value);
  return finish(b, op, output, items, conflict);
}

Tensor addLeaves(Builder &b, const Tensor &scores, const Tensor &keys, const Trees &trees,
                 Combiner combine) {
  if (scores.shape.contains(0) || trees.roots.empty())
    return scores;
  auto op = routine::ForestOp::create(b.ir, b.loc, scores.value.getType(),
                                      ValueRange{keys.value, trees.leaves.value}, scores.value,
                                      trees.splits, trees.roots, trees.targets);
  return finish(b, op, scores, trees.leaves.type, combine);
}

} // namespace mlc::importer
