// Quantisation, and products of quantised tensors.
#include "frontend/onnx/operators/quantization.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/windows.h"

namespace mlc::importer {
namespace {

Tensor asScalar(Builder &b, const Tensor &tensor) { return reshape(b, tensor, {}); }

// A scale or a zero point: one for the tensor, for each position of an axis, or for each block.
Access parameter(const Node &n, const Tensor &values) {
  Builder &b = n.b;
  const Shape &shape = n[0].shape;
  if (product(values.shape) == 1 || n.version < 13)
    return whole(b, asScalar(b, values));
  int64_t block = n.integer("block_size", 0);
  if (block <= 0 && shape.empty())
    return whole(b, asScalar(b, values));
  int64_t axis = n.axis(shape.size());
  if (block <= 0)
    return along(b, stretch(b, values, {shape[axis]}), {axis});
  return whole(b, spreadOverBlocks(b, values, shape, axis, block));
}

List<Access> withParameters(const Node &n) {
  List<Access> inputs{whole(n.b, n[0]), parameter(n, n[1])};
  if (n.has(2) && !isZero(n[2]))
    inputs.push_back(parameter(n, n[2]));
  return inputs;
}

// A NaN becomes the lowest value, so that the conversion is defined.
Scalar saturate(const Scalar &x, Element type) {
  Builder &b = x.builder();
  Scalar low = lowest(b, type).to(x.type());
  Scalar high = highest(b, type).to(x.type());
  Scalar raised = select(x > low, x, low);
  return select(raised < high, raised, high).to(type);
}

Results quantize(const Node &n) {
  Element type = n.has(2) ? n[2].type : n.element("output_dtype", Element::U8);
  Element precision = n.element("precision", isFloat(n[1].type) ? n[1].type : Element::F32);
  if (isFloat(type) || !isFloat(precision))
    refuse("it must compute in a floating-point type, and give integers");
  return generate(n.b, type, n[0].shape, withParameters(n), [&](const Point &p) {
    Element wide = widened(precision);
    Scalar level = roundEven((p[0].to(wide) / p[1].to(wide)).to(precision).to(wide));
    return saturate(p.inputs.size() > 2 ? level + p[2].to(wide) : level, type);
  });
}

Results dequantizeLinear(const Node &n) {
  return dequantize(n.b, n.element("output_dtype", n[1].type), withParameters(n));
}

Results quantizeDynamically(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  Reduction all(b, x.shape, iota(0, x.rank()));
  // Starting from 0 keeps 0 in the range.
  Scalar zero = b.scalar(x.type, 0);
  Tensor low = all.reduce(zero, x, {}, [](const Point &p) { return min(p.accumulator, p[0]); });
  Tensor high = all.reduce(zero, x, {}, [](const Point &p) { return max(p.accumulator, p[0]); });
  Tensor scale = elementwise(b, x.type, {low, high}, [](const Point &p) {
    return select(p[0] == p[1], 1, (p[1] - p[0]) / 255);
  });
  Tensor zeroPoint = elementwise(b, Element::U8, {low, scale}, [](const Point &p) {
    return saturate(roundEven(-p[0] / p[1]), Element::U8);
  });
  Tensor y = elementwise(b, Element::U8, {x, scale, zeroPoint}, [](const Point &p) {
    return saturate(roundEven(p[0] / p[1]) + p[2].to(Element::F32), Element::U8);
  });
  return {y, scale, zeroPoint};
}

// One operand's zero point, and the other operand's sums along the contracted axes.
struct Correction {
  Tensor zeroPoint;
  Tensor sums;
};

// The sum of (a - za)(b - zb), from the sum of ab. All of the tensors broadcast to `products`.
Tensor correct(Builder &b, const Tensor &products, Dim depth, const List<Correction> &corrections) {
  Tensors inputs{products};
  for (const Correction &correction : corrections)
    inputs = inputs + Tensors{correction.zeroPoint, correction.sums};
  if (corrections.empty())
    return products;
  auto subtract = [&](const Point &p) {
    Scalars in = p.inputs.map([](const Scalar &input) { return input.to(Element::I32); });
    Scalar result = in[0] - in[1] * in[2];
    return in.size() == 3 ? result : result - in[3] * (in[4] - in[1] * depth);
  };
  return generate(b, Element::I32, products.shape, inputs.map([&](const Tensor &input) {
    return broadcast(b, input, products.shape);
  }),
                  subtract);
}

Tensor sumOver(Builder &b, const Tensor &x, const Integers &axes) {
  return Reduction(b, x.shape, axes).reduce(b.scalar(Element::I32, 0), x, {}, multiplyAdd);
}

// A vector of parameters for the left operand goes with its rows.
Tensor forRows(Builder &b, const Tensor &values) {
  return values.rank() == 1 ? unsqueeze(b, values, {1}) : values;
}

// Gives matrices for vectors, so that the parameters broadcast.
Tensor integerMatmul(const Node &n, int64_t left, int64_t leftZero, int64_t right,
                     int64_t rightZero) {
  Builder &b = n.b;
  Tensor x = asRows(b, n[left]);
  Tensor y = n[right].rank() == 1 ? unsqueeze(b, n[right], {1}) : n[right];
  Tensor products = matmul(b, x, y);
  auto sums = [&](const Tensor &operand, int64_t axis) {
    return unsqueeze(b, sumOver(b, operand, {axis}), {axis});
  };
  List<Correction> corrections;
  if (n.has(leftZero) && !isZero(n[leftZero]))
    corrections.push_back({forRows(b, n[leftZero]), sums(y, y.rank() - 2)});
  if (n.has(rightZero) && !isZero(n[rightZero]))
    corrections.push_back({n[rightZero], sums(x, x.rank() - 1)});
  return correct(b, products, x.shape.back(), corrections);
}

Tensor dropVectorAxes(Builder &b, const Tensor &result, const Tensor &left, const Tensor &right) {
  return squeeze(b, result,
                 (left.rank() == 1 ? Integers{-2} : Integers()) +
                     (right.rank() == 1 ? Integers{-1} : Integers()));
}

// A vector with an entry for each channel of an image of this rank.
Tensor forChannels(Builder &b, const Tensor &values, int64_t rank) {
  return reshape(b, values, Shape(rank - 1, 1).with(0, product(values.shape)));
}

Tensor integerConvolution(const Node &n, int64_t input, int64_t inputZero, int64_t weights,
                          int64_t weightZero) {
  Builder &b = n.b;
  const Tensor &x = n[input];
  const Tensor &w = n[weights];
  Window window = convolutionWindow(n, x, w);
  int64_t groups = n.count("group");
  Scalar padding = n.has(inputZero) ? b.only(n[inputZero]) : 0;
  Tensor products = convolve(b, x, w, groups, window, padding);
  List<Correction> corrections;
  if (n.has(inputZero) && !isZero(n[inputZero]))
    corrections.push_back(
        {asScalar(b, n[inputZero]), forChannels(b, sumOver(b, w, iota(1, w.rank())), x.rank())});
  if (n.has(weightZero) && !isZero(n[weightZero])) {
    Tensor sums =
        convolve(b, x, b.filled(w.type, w.shape.with(0, groups), 1), groups, window, padding);
    if (groups > 1) {
      Shape repeated = sums.shape.inserting(2, floorDiv(products.shape[1], groups));
      sums = reshape(b, broadcastTo(b, unsqueeze(b, sums, {2}), repeated), products.shape);
    }
    corrections.push_back({forChannels(b, n[weightZero], x.rank()), sums});
  }
  return correct(b, products, product(w.shape.from(1)), corrections);
}

// The QLinear operators end with the output's scale and zero point, as inputs 6 and 7.
Tensor requantize(const Node &n, const Tensor &sums, const Tensor &leftScale,
                  const Tensor &rightScale) {
  Builder &b = n.b;
  Tensor factor = elementwise(b, Element::F32, {leftScale, rightScale, asScalar(b, n[6])},
                              [](const Point &p) { return p[0] * p[1] / p[2]; });
  List<Access> inputs{whole(b, sums), broadcast(b, factor, sums.shape),
                      whole(b, asScalar(b, n[7]))};
  return generate(b, n[7].type, sums.shape, inputs, [&](const Point &p) {
    return saturate(roundEven(p[0].to(Element::F32) * p[1]) + p[2].to(Element::F32), n[7].type);
  });
}

Results matmulInteger(const Node &n) {
  return dropVectorAxes(n.b, integerMatmul(n, 0, 2, 1, 3), n[0], n[1]);
}

Results qlinearMatmul(const Node &n) {
  return dropVectorAxes(n.b, requantize(n, integerMatmul(n, 0, 2, 3, 5), forRows(n.b, n[1]), n[4]),
                        n[0], n[3]);
}

Results qlinearConvolution(const Node &n) {
  Tensor sums = addBias(n, integerConvolution(n, 0, 2, 3, 5), 8, Element::I32);
  return requantize(n, sums, asScalar(n.b, n[1]), forChannels(n.b, n[4], sums.rank()));
}

} // namespace

Tensor spreadOverBlocks(Builder &b, const Tensor &values, const Shape &shape, int64_t axis,
                        int64_t blockSize) {
  Tensor blocks = b.withShape(values, shape.with(axis, ceilDiv(shape[axis], blockSize)));
  auto read = [&](const Point &p) {
    return b.extract(blocks, p.indices.with(axis, p.indices[axis] / blockSize));
  };
  return generate(b, values.type, shape, {}, read, {blocks});
}

Tensor dequantize(Builder &b, Element type, const List<Access> &inputs) {
  return generate(b, type, inputs[0].tensor.shape, inputs, [](const Point &p) {
    bool hasZeroPoint = p.inputs.size() > 2;
    Element exact = hasZeroPoint && isFloat(p[2].type()) ? p[2].type() : Element::I32;
    Scalar code = p[0].to(exact);
    return (hasZeroPoint ? code - p[2].to(exact) : code).to(p[1].type()) * p[1];
  });
}

Family quantizationOperators() {
  return {"Quantisation",
          {
              {"ConvInteger",
               [](const Node &n) -> Results { return integerConvolution(n, 0, 2, 1, 3); }},
              {"DequantizeLinear", dequantizeLinear},
              {"DynamicQuantizeLinear", quantizeDynamically},
              {"MatMulInteger", matmulInteger},
              {"QLinearConv", qlinearConvolution},
              {"QLinearMatMul", qlinearMatmul},
              {"QuantizeLinear", quantize},
          }};
}

} // namespace mlc::importer
