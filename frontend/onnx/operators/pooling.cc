// Pooling over windows and over whole images.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/windows.h"

namespace mlc::importer {
namespace {

Window poolingWindow(const Node &n) {
  return Window::over(n, n[0].shape.from(2), n.integers("kernel_shape").as<Dim>());
}

// The body gets an element of the window, then one of each of `more`.
Tensor pool(const Node &n, const Window &w, const Scalar &padding, const Scalar &initial, Body body,
            const Tensors &more = {}) {
  Builder &b = n.b;
  List<Access> inputs{
      {w.padded(b, n[0], padding), loops(b, {0, 1}) + w.subscripts(b, 2, n[0].rank())}};
  for (const Tensor &tensor : more)
    inputs.push_back(whole(b, tensor));
  return accumulate(b, initial, n[0].shape.first(2) + w.output, w.kernel, inputs, body);
}

// The offset of each maximum in the whole input. Of equal ones, the first in its window counts.
Tensor maximumOffsets(const Node &n, const Window &w, const Tensor &maxima) {
  Builder &b = n.b;
  const Shape &shape = n[0].shape;
  Shape image = shape.from(2);
  Scalar none = highest(b, Element::I64);
  auto firstMatch = [&](const Point &p) {
    Scalars at = p.indices.first(2);
    Scalar matches = (p[0] == p[1]) | isNan(p[0]);
    for (int64_t i = 0; i < w.rank(); ++i) {
      at.push_back(w.position(i, p.indices[2 + i], p.indices[shape.size() + i]));
      matches = matches & isWithin(at.back(), image[i]);
    }
    return min(p.accumulator, select(matches, linearize(b, at, shape).to(Element::I64), none));
  };
  Tensor offsets = pool(n, w, lowest(b, n[0].type), none, firstMatch, {maxima});
  if (!n.flag("storage_order"))
    return offsets;
  return elementwise(b, Element::I64, {offsets}, [&](const Point &p) {
    Scalars at = delinearize(b.index(p[0]), shape);
    Shape reversed = shape;
    std::reverse(at.begin() + 2, at.end());
    std::reverse(reversed.begin() + 2, reversed.end());
    return linearize(b, at, reversed);
  });
}

Results maxPool(const Node &n) {
  Window w = poolingWindow(n);
  Scalar bottom = lowest(n.b, n[0].type);
  Tensor maxima =
      pool(n, w, bottom, bottom, [](const Point &p) { return max(p.accumulator, p[0]); });
  Tensor result = convert(n.b, maxima, n[0].type);
  return n.wants(1) ? Results{result, maximumOffsets(n, w, maxima)} : result;
}

Results averagePool(const Node &n) {
  Builder &b = n.b;
  Window w = poolingWindow(n);
  Tensor sums = pool(n, w, 0, b.scalar(widened(n[0].type), 0),
                     [](const Point &p) { return p.accumulator + p[0]; });
  bool countsPads = n.flag("count_include_pad");
  auto countTaps = [&](const Point &p) {
    Scalar count = b.index(1);
    for (int64_t i = 0; i < w.rank(); ++i) {
      auto tapsBefore = [&](Dim limit) {
        Scalar distance = limit - w.position(i, p.indices[i], b.index(0));
        return clamp((distance + (w.dilations[i] - 1)) / w.dilations[i], 0, w.kernel[i]);
      };
      Dim size = n[0].shape[2 + i];
      count =
          count * (countsPads ? tapsBefore(size + w.after[i]) : tapsBefore(size) - tapsBefore(0));
    }
    return count;
  };
  Shape uncounted = countsPads ? w.overhang : w.before + w.after + w.overhang;
  Access counts =
      uncounted == Shape(uncounted.size(), 0)
          ? whole(b, b.fromElements(sums.type, {}, {product(w.kernel)}))
          : along(b, generate(b, sums.type, w.output, {}, countTaps), iota(2, sums.rank()));
  return generate(b, n[0].type, sums.shape, {whole(b, sums), counts},
                  [](const Point &p) { return p[0] / p[1]; });
}

// Opset 1 gives the order as a float.
double orderOf(const Node &n) {
  return n.version < 2 ? n.real("p") : static_cast<double>(n.integer("p"));
}

Tensor root(const Node &n, const Tensor &sums) {
  return elementwise(n.b, n[0].type, {sums},
                     [&](const Point &p) { return power(p[0], 1 / orderOf(n)); });
}

Results lpPool(const Node &n) {
  return root(n,
              pool(n, poolingWindow(n), 0, n.b.scalar(widened(n[0].type), 0),
                   [&](const Point &p) { return p.accumulator + power(abs(p[0]), orderOf(n)); }));
}

Results globalPool(const Node &n) {
  Builder &b = n.b;
  Reduction over(b, n[0].shape, iota(2, n[0].rank()));
  if (n.type() == "GlobalLpPool")
    return over.keepDims(
        root(n, over.reduce(b.scalar(widened(n[0].type), 0), n[0], {}, [&](const Point &p) {
          return p.accumulator + power(abs(p[0]), orderOf(n));
        })));
  return over.keepDims(convert(
      b, n.type() == "GlobalMaxPool" ? over.extreme(n[0], true) : over.mean(n[0]), n[0].type));
}

// The indices are offsets in the shape that pooling implies. A given output shape pads that at the
// end.
Results maxUnpool(const Node &n) {
  Builder &b = n.b;
  Window w = Window::fromAttributes(n, n.integers("kernel_shape").as<Dim>());
  expectRank(n[0], w.rank() + 2, "its input");
  Shape shape = n[0].shape;
  for (int64_t i = 0; i < w.rank(); ++i)
    shape[2 + i] =
        b.checkedSize((shape[2 + i] - 1) * w.strides[i] + w.kernel[i] - w.before[i] - w.after[i]);
  Tensor indices = b.withShape(n[1], n[0].shape);
  Tensor flat = update(b, n[0].shape, b.filled(n[0].type, {product(shape)}, 0),
                       [&](const Scalars &at, const Tensor &result) {
                         return b.insert(b.extract(n[0], at), result,
                                         {b.checkedIndex(b.extract(indices, at), product(shape))});
                       });
  Shape wanted = n.has(2) ? b.dimsOf(b.withShape(n[2], {shape.size()})) : shape;
  return pad(b, reshape(b, flat, shape), Shape(shape.size(), 0),
             iota(0, shape.size()).map([&](int64_t i) { return wanted[i] - shape[i]; }), 0);
}

} // namespace

Family poolingOperators() {
  return {"Pooling",
          {
              {"AveragePool", averagePool},
              {"GlobalAveragePool", globalPool},
              {"GlobalLpPool", globalPool},
              {"GlobalMaxPool", globalPool},
              {"LpPool", lpPool},
              {"MaxPool", maxPool},
              {"MaxUnpool", maxUnpool,
               "As in ONNX's tests, `output_shape` does not change what the indices mean."},
          }};
}

} // namespace mlc::importer
