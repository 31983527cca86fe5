// Softmax and the norms.
#include "frontend/onnx/operators/normalization.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// Before opset 13, these work on everything from the axis on.
Integers softmaxAxes(const Node &n) {
  int64_t axis = n.axis(n[0].rank());
  return n.version < 13 ? iota(axis, n[0].rank()) : Integers{axis};
}

// A NaN still reaches every result of its row, through the sum.
Tensor largestNumber(Builder &b, const Reduction &over, const Tensor &x) {
  return over.reduce(lowest(b, x.type), x, {},
                     [](const Point &p) { return maxNumber(p.accumulator, p[0]); });
}

Results softmax(const Node &n) { return softmaxOver(n.b, n[0], softmaxAxes(n)); }

Results logSoftmax(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  Reduction over(b, x.shape, softmaxAxes(n));
  Tensor top = largestNumber(b, over, x);
  Tensor total = over.reduce(b.scalar(top.type, 0), x, {top},
                             [](const Point &p) { return p.accumulator + exp(p[0] - p[1]); });
  Tensor logTotal = elementwise(b, total.type, {total}, [](const Point &p) { return log(p[0]); });
  return generate(b, x.type, x.shape, {whole(b, x), over.spread(top), over.spread(logTotal)},
                  [](const Point &p) { return p[0] - p[1] - p[2]; });
}

Results hardmax(const Node &n) {
  Builder &b = n.b;
  int64_t axis = n.axis(n[0].rank());
  Tensor x = n[0];
  if (n.version < 13)
    x = reshape(b, x, x.shape.first(axis) + Shape{product(x.shape.from(axis))});
  Reduction over(b, x.shape, {axis});
  Tensor hot = generate(b, x.type, x.shape, {over.spread(over.positionOfExtreme(x, true, false))},
                        [&](const Point &p) { return b.index(p[0]) == p.indices[axis]; });
  return reshape(b, hot, n[0].shape);
}

// The mean square of `x`, about `mean` if there is one. Taking the mean out first keeps the
// precision that a large mean would cost.
Tensor variance(Builder &b, const Reduction &over, const Tensor &x, const Tensors &mean) {
  Tensor total = over.reduce(b.scalar(widened(x.type), 0), x, mean, [&](const Point &p) {
    Scalar distance = mean.empty() ? p[0] : p[0] - p[1];
    return p.accumulator + distance * distance;
  });
  Scalar count = b.scalar(total.type, over.count());
  return elementwise(b, total.type, {total}, [&](const Point &p) { return p[0] / count; });
}

Tensor deviation(Builder &b, const Tensor &variance, double epsilon) {
  return elementwise(b, widened(variance.type), {variance},
                     [&](const Point &p) { return sqrt(p[0] + epsilon); });
}

// (x - mean) / deviation * scale + bias
Tensor normalize(Builder &b, const Tensor &x, const List<Access> &parameters) {
  return generate(b, x.type, x.shape, List<Access>{whole(b, x)} + parameters, [](const Point &p) {
    Scalars in = p.inputs.map([&](const Scalar &input) { return input.to(p[0].type()); });
    return (in[0] - in[1]) / in[2] * in[3] + in[4];
  });
}

Results layerNormalization(const Node &n) {
  auto [y, mean, inverse] =
      layerNorm(n.b, n[0], n.axis(n[0].rank()), n.real("epsilon"), n[1], n.optional(2));
  Element stash = n.element("stash_type", Element::F32);
  return {y, convert(n.b, mean, stash), convert(n.b, inverse, stash)};
}

Results rmsNormalization(const Node &n) {
  return rmsNorm(n.b, n[0], n.axis(n[0].rank()), n.real("epsilon"), n[1]).y;
}

// Normalises over the axes from 2 on. The scale and the bias go with the axes from 1 on.
Tensor normalizeInstances(const Node &n, const Tensor &x, const Tensor &scale, const Tensor &bias) {
  Builder &b = n.b;
  Reduction over(b, x.shape, iota(2, x.rank()));
  Tensor mean = over.mean(x);
  Tensor root = deviation(b, variance(b, over, x, {mean}), n.real("epsilon"));
  Integers channels = iota(1, 1 + scale.rank());
  return normalize(
      b, x,
      {over.spread(mean), over.spread(root), along(b, scale, channels), along(b, bias, channels)});
}

Results instanceNorm(const Node &n) {
  Shape channels{n[0].shape[1]};
  return normalizeInstances(n, n[0], n.b.withShape(n[1], channels), n.b.withShape(n[2], channels));
}

Results groupNorm(const Node &n) {
  Builder &b = n.b;
  Shape groups{n.integer("num_groups"), floorDiv(n[0].shape[1], n.integer("num_groups"))};
  // Opset 18 has one scale for each group, and 21 one for each channel.
  Shape each = n.version < 21 ? groups.first(1) : groups;
  Tensor grouped = reshape(b, n[0], n[0].shape.replacing(1, groups));
  return reshape(b, normalizeInstances(n, grouped, reshape(b, n[1], each), reshape(b, n[2], each)),
                 n[0].shape);
}

Results batchNorm(const Node &n) {
  Builder &b = n.b;
  Tensor x = n[0].rank() == 1 ? unsqueeze(b, n[0], {1}) : n[0];
  Integers own = n.integer("spatial", 1) != 0 || n[1].rank() == 1 ? Integers{1} : iota(1, x.rank());
  Tensors parameters =
      n.tensors().from(1).map([&](const Tensor &t) { return b.withShape(t, x.shape.pick(own)); });
  Tensors statistics = parameters.from(2);
  Tensors running;
  if (n.flag("training_mode")) {
    Reduction over(b, x.shape, iota(0, x.rank()).without(1));
    statistics[0] = over.mean(x);
    statistics[1] = variance(b, over, x, {statistics[0]});
    running = iota(0, 2).map([&](int64_t i) {
      return elementwise(b, n[3].type, {parameters[2 + i], statistics[i]}, [&](const Point &p) {
        return p[0] * n.real("momentum") + p[1].to(p[0].type()) * (1 - n.real("momentum"));
      });
    });
  }
  Tensors used{statistics[0], deviation(b, statistics[1], n.real("epsilon")), parameters[0],
               parameters[1]};
  Tensor y = normalize(b, x, used.map([&](const Tensor &t) { return along(b, t, own); }));
  return Tensors{reshape(b, y, n[0].shape)} + running;
}

Results lpNorm(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  if (n.integer("p") != 1 && n.integer("p") != 2)
    refuse("its p must be 1 or 2");
  auto order = static_cast<double>(n.integer("p"));
  Reduction over(b, x.shape, {n.axis(x.rank())});
  Tensor total = over.reduce(b.scalar(widened(x.type), 0), x, {}, [&](const Point &p) {
    return p.accumulator + power(abs(p[0]), order);
  });
  Tensor norm =
      elementwise(b, total.type, {total}, [&](const Point &p) { return power(p[0], 1 / order); });
  return generate(b, x.type, x.shape, {whole(b, x), over.spread(norm)},
                  [](const Point &p) { return select(p[1] == 0, 0, p[0] / p[1]); });
}

Results localResponseNorm(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  int64_t size = n.integer("size");
  if (size < 1 || !llvm::isInt<32>(size))
    refuse("its size is out of range");
  Shape none(x.rank(), 0);
  Access window = whole(b, pad(b, x, none.with(1, (size - 1) / 2), none.with(1, size / 2), 0));
  window.subscripts[1] = loop(b, 1) + loop(b, x.rank());
  Tensor squares = accumulate(b, b.scalar(widened(x.type), 0), x.shape, {size}, {window},
                              [](const Point &p) { return p.accumulator + p[0] * p[0]; });
  return elementwise(b, x.type, {x, squares}, [&](const Point &p) {
    Scalar base = n.real("bias") + n.real("alpha") / static_cast<double>(size) * p[1];
    return p[0] / (n.real("beta") == 0.75 ? sqrt(base * sqrt(base)) : power(base, n.real("beta")));
  });
}

Results meanVarianceNorm(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  Reduction over(b, x.shape, checkedAxes(n.integers("axes"), x.rank()));
  Tensor mean = over.mean(x);
  return generate(b, x.type, x.shape,
                  {whole(b, x), over.spread(mean), over.spread(variance(b, over, x, {mean}))},
                  [](const Point &p) { return (p[0] - p[1]) / (sqrt(p[2]) + 1e-9); });
}

} // namespace

Tensor softmaxOver(Builder &b, const Tensor &x, const Integers &axes,
                   const std::optional<Tensor> &sink) {
  Reduction over(b, x.shape, axes);
  Tensor top = largestNumber(b, over, x);
  Tensor powers = generate(b, top.type, x.shape, {whole(b, x), over.spread(top)},
                           [](const Point &p) { return exp(p[0] - p[1]); });
  Tensor total = over.sum(powers);
  // A sink so far above the scores that its power is infinite leaves them 0, which is right.
  if (sink)
    total = elementwise(b, total.type, {total, *sink, top},
                        [](const Point &p) { return p[0] + exp(p[1] - p[2]); });
  return generate(b, x.type, x.shape, {whole(b, powers), over.spread(total)},
                  [](const Point &p) { return p[0] / p[1]; });
}

// ONNX defines this norm, unlike the others, by a product with the deviation's reciprocal.
Normalized layerNorm(Builder &b, const Tensor &x, int64_t axis, double epsilon, const Tensor &scale,
                     const std::optional<Tensor> &bias) {
  Reduction over(b, x.shape, iota(axis, x.rank()));
  Tensor mean = over.mean(x);
  Tensor inverse = elementwise(b, mean.type, {variance(b, over, x, {mean})}, [&](const Point &p) {
    return mathFunction("rsqrt", p[0] + epsilon);
  });
  List<Access> inputs{whole(b, x), over.spread(mean), over.spread(inverse),
                      broadcast(b, scale, x.shape)};
  if (bias)
    inputs.push_back(broadcast(b, *bias, x.shape));
  Tensor y = generate(b, scale.type, x.shape, inputs, [&](const Point &p) {
    Scalar scaled = (p[0] - p[1]) * p[2] * p[3];
    return bias ? scaled + p[4] : scaled;
  });
  return {y, over.keepDims(mean), over.keepDims(inverse)};
}

Normalized rmsNorm(Builder &b, const Tensor &x, int64_t axis, double epsilon, const Tensor &scale) {
  Reduction over(b, x.shape, iota(axis, x.rank()));
  Tensor root = deviation(b, variance(b, over, x, {}), epsilon);
  Tensor y = generate(b, scale.type, x.shape,
                      {whole(b, x), over.spread(root), broadcast(b, scale, x.shape)},
                      [](const Point &p) { return (p[0] / p[1]).to(p[2].type()) * p[2]; });
  Tensor inverse =
      over.keepDims(elementwise(b, root.type, {root}, [](const Point &p) { return 1 / p[0]; }));
  return {y, b.filled(inverse.type, inverse.shape, 0), inverse};
}

Family normalizationOperators() {
  return {"Normalisation",
          {
              {"BatchNormalization", batchNorm, "Training outputs from opset 14 on."},
              {"GroupNormalization", groupNorm},
              {"Hardmax", hardmax},
              {"InstanceNormalization", instanceNorm},
              {"LayerNormalization", layerNormalization},
              {"LogSoftmax", logSoftmax},
              {"LpNormalization", lpNorm},
              {"LRN", localResponseNorm},
              {"MeanVarianceNormalization", meanVarianceNorm},
              {"RMSNormalization", rmsNormalization},
              {"Softmax", softmax},
          }};
}

} // namespace mlc::importer
