// Operators that write values at positions which a tensor gives.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/operators/indexing.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

using routine::byPosition;

// 16-bit floats are combined as floats.
Tensor scatterIntoData(const Node &n, const Tensor &values, const Tensors &positions,
                       const Integers &axes) {
  llvm::StringRef reduction = n.choice("reduction", {"none", "add", "mul", "max", "min"});
  auto combine = [&](const Scalar &old, const Scalar &value) {
    if (reduction == "none")
      return value;
    if (reduction == "add" && values.type != Element::Bool)
      return old + value;
    if (reduction == "mul")
      return old * value;
    return reduction == "min" ? min(old, value) : max(old, value);
  };
  Tensor data = reduction == "none" ? n[0] : convert(n.b, n[0], widened(n[0].type));
  return convert(n.b, scatter(n.b, data, values, positions, axes, combine), n[0].type);
}

// For each element of `shape`, its index checked against `size`. The indices have its first axes.
Tensor checkedPositions(Builder &b, const Tensor &indices, const Shape &shape, Dim size) {
  return generate(b, Element::I64, shape, {whole(b, indices)},
                  [&](const Point &p) { return b.checkedIndex(p[0], size); });
}

Results scatterElements(const Node &n) {
  Builder &b = n.b;
  int64_t axis = elementsAxis(n);
  Tensor values = b.withShape(n[2], n[1].shape);
  return scatterIntoData(n, values, {checkedPositions(b, n[1], values.shape, n[0].shape[axis])},
                         iota(0, values.rank()).with(axis, byPosition));
}

Results scatterTuples(const Node &n) {
  Builder &b = n.b;
  int64_t length = tupleLength(n, n[0].rank()), outer = n[1].rank() - 1;
  Tensor values = b.withShape(n[2], n[1].shape.first(outer) + n[0].shape.from(length));
  Tensors positions = iota(0, length).map([&](int64_t i) {
    return checkedPositions(b, take(b, n[1], outer, i), values.shape, n[0].shape[i]);
  });
  return scatterIntoData(n, values, positions,
                         Integers(length, byPosition) + iota(outer, values.rank()));
}

Results scatterIntoCache(const Node &n) {
  Builder &b = n.b;
  int64_t axis = n.axis(n[0].rank());
  Dim capacity = n[0].shape[axis];
  Tensor values = b.withShape(n[1], n[0].shape.with(axis, n[1].shape[axis]));
  Tensor starts = n.has(2) ? n[2] : b.filled(Element::I64, {n[0].shape[0]}, 0);
  bool wraps = n.choice("mode", {"linear", "circular"}) == "circular";
  Tensor positions =
      generate(b, Element::I64, values.shape, {along(b, starts, {0})}, [&](const Point &p) {
        Scalar position = b.index(p[0]) + p.indices[axis];
        return b.checkedIndex(wraps ? floorMod(position, max(capacity, 1)) : position, capacity);
      });
  return scatterIntoData(n, values, {positions}, iota(0, values.rank()).with(axis, byPosition));
}

} // namespace

Family scatterOperators() {
  return {"Scatters",
          {
              {"Scatter", scatterElements},
              {"ScatterElements", scatterElements},
              {"ScatterND", scatterTuples},
              {"TensorScatter", scatterIntoCache},
          }};
}

} // namespace mlc::importer
