// Convolutions and their transposes.
#include "frontend/onnx/builder/broadcast.h"
#include "frontend/onnx/builder/contraction.h"
#include "frontend/onnx/builder/layout.h"
#include "frontend/onnx/operators/activations.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/windows.h"

namespace mlc::importer {
namespace {

Results convolution(const Node &n) {
  Tensor sums = convolve(n.b, n[0], n[1], groupCount(n), convolutionWindow(n, n[0], n[1]), 0);
  return addBias(n, sums, 2, n[0].type);
}

// The window of the convolution that the node is the transpose of, but with the node's output.
Window transposedWindow(const Node &n, const Shape &input, const Shape &kernel) {
  Window w = Window::fromAttributes(n, kernel);
  llvm::StringRef mode = n.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  Integers extra = n.integers("output_padding", Integers(w.rank(), 0));
  Integers wanted = n.integers("output_shape");
  for (int64_t i = 0; i < w.rank(); ++i) {
    Dim full = (input[i] - 1) * w.strides[i] + w.extent(i) + extra[i];
    if (wanted.empty() && !mode.starts_with("SAME")) {
      w.output.push_back(n.b.checkedSize(full - w.before[i] - w.after[i]));
      continue;
    }
    w.output.push_back(n.b.checkedSize(wanted.empty() ? input[i] * w.strides[i]
                                                      : wanted[wanted.size() - w.rank() + i]));
    Dim total = max(full - w.output[i], 0);
    w.before[i] = mode == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
  }
  return w;
}

// Output position q * stride + r reads only every stride-th tap, starting from r. Each such phase
// is an ordinary convolution, so all of them are computed as further output channels, and then
// interleaved. No zeros are inserted into the input.
Results transposedConvolution(const Node &n) {
  Builder &b = n.b;
  expectRank(n[1], n[0].rank(), "the weights");
  Tensor weights = b.withShape(n[1], n[1].shape.with(0, n[0].shape[1]));
  if (n.has("kernel_shape"))
    weights = b.withShape(weights, weights.shape.first(2) + n.integers("kernel_shape").as<Dim>());
  int64_t groups = groupCount(n);
  Window w = transposedWindow(n, n[0].shape.from(2), weights.shape.from(2));
  int64_t rank = w.rank();
  Dim depth = floorDiv(weights.shape[0], groups);
  Dim filters = weights.shape[1];
  Shape phases = w.strides.as<Dim>();

  Window plain{{}, Integers(rank, 1), Integers(rank, 1), {}, {}, Shape(rank, 0)};
  Shape skipped;
  for (int64_t i = 0; i < rank; ++i) {
    Dim first = floorDiv(w.before[i], phases[i]);
    plain.kernel.push_back(ceilDiv(w.extent(i), phases[i]));
    plain.output.push_back(ceilDiv(w.before[i] + w.output[i], phases[i]) - first);
    plain.before.push_back(plain.kernel[i] - 1 - first);
    plain.after.push_back(first + plain.output[i] - n[0].shape[2 + i]);
    skipped.push_back(w.before[i] - first * phases[i]);
  }

  // [group, phases..., filter, channel, taps...]
  auto readTap = [&](const Point &p) {
    Scalars at{p.indices[0] * depth + p.indices[rank + 2], p.indices[rank + 1]};
    Scalar exists = b.scalar(Element::Bool, 1);
    for (int64_t i = 0; i < rank; ++i) {
      Scalar offset =
          p.indices[1 + i] + (plain.kernel[i] - 1 - p.indices[rank + 3 + i]) * phases[i];
      exists = exists & (offset < w.extent(i)) & (offset % w.dilations[i] == 0);
      at.push_back(min(offset / w.dilations[i], w.kernel[i] - 1));
    }
    return select(exists, b.extract(weights, at), 0);
  };
  Shape channels = Shape{groups} + phases + Shape{filters};
  Tensor kernels =
      generate(b, weights.type, channels + Shape{depth} + plain.kernel, {}, readTap, {weights});
  Tensor sums =
      convolve(b, n[0], reshape(b, kernels, Shape{product(channels), depth} + plain.kernel), groups,
               plain, 0);

  Integers order{0, 1, rank + 2};
  Shape full{n[0].shape[0], filters * groups};
  for (int64_t i = 0; i < rank; ++i) {
    order = order + Integers{rank + 3 + i, 2 + i};
    full.push_back(plain.output[i] * phases[i]);
  }
  Tensor interleaved =
      reshape(b, transpose(b, reshape(b, sums, sums.shape.replacing(1, channels)), order), full);
  Tensor cropped =
      slice(b, interleaved, Shape{0, 0} + skipped, full.first(2) + w.output, Shape(rank + 2, 1));
  return addBias(n, cropped, 2, n[0].type);
}

// A depthwise convolution over the input and what came just before it.
Results causalConvolution(const Node &n) {
  Builder &b = n.b;
  expectRank(n[0], 3, "its input");
  const Shape &shape = n[0].shape;
  Dim past = b.checkedSize(n[1].shape[2] - 1);
  Tensor weights = squeeze(b, b.withShape(n[1], {shape[1], 1, n[1].shape[2]}), {1});
  Tensor padded = n.has(3) ? concat(b, {b.withShape(n[3], shape.with(2, past)), n[0]}, 2)
                           : pad(b, n[0], {0, 0, past}, {0, 0, 0}, 0);
  Access window{padded, {loop(b, 0), loop(b, 1), loop(b, 2) + loop(b, 3)}};
  Tensor sums = accumulate(b, b.scalar(accumulatorOf(padded.type), 0), shape, {weights.shape[1]},
                           {window, along(b, weights, {1, 3})}, multiplyAdd);
  Tensor output = addBias(n, sums, 2, padded.type);
  if (n.choice("activation", {"none", "silu", "swish"}) != "none")
    output = elementwise(b, output.type, {output},
                         [](const Point &p) { return findActivation("Swish")(p[0]); });
  return {output, sliceAxis(b, padded, 2, shape[2], past)};
}

Results columnsToImage(const Node &n) {
  Builder &b = n.b;
  expectRank(n[0], 3, "its input");
  Shape image = b.dimsOf(n[1]).map([&](Dim size) { return b.checkedSize(size); });
  Shape block = b.dimsOf(b.withShape(n[2], {image.size()})).map([&](Dim size) {
    return b.checkedSize(size);
  });
  Window w = Window::over(n, image, block);
  Shape leading{n[0].shape[0], floorDiv(n[0].shape[1], product(block))};
  Tensor columns = b.withShape(n[0], {leading[0], leading[1] * product(block), product(w.output)});
  b.check(less(0, product(w.output)),
          "the block is larger than the padded image: " + placeholders(block) + " and " +
              placeholders(image) + " before padding",
          block + image);
  auto addTap = [&](const Point &p) {
    Scalars taps = p.indices.from(2 + w.rank());
    Scalar exists = b.scalar(Element::Bool, 1);
    Scalars blocks;
    for (int64_t i = 0; i < w.rank(); ++i) {
      Scalar offset = p.indices[2 + i] + w.before[i] - taps[i] * w.dilations[i];
      exists = exists & isWithin(offset, w.output[i] * w.strides[i]) & (offset % w.strides[i] == 0);
      blocks.push_back(clamp(offset / w.strides[i], 0, w.output[i] - 1));
    }
    Scalar row = p.indices[1] * product(block) + linearize(b, taps, block);
    return p.accumulator +
           select(exists, b.extract(columns, {p.indices[0], row, linearize(b, blocks, w.output)}),
                  0);
  };
  return convert(b,
                 accumulate(b, b.scalar(widened(columns.type), 0), leading + image, block, {},
                            addTap, {columns}),
                 columns.type);
}

} // namespace

Family convolutionOperators() {
  return {"Convolutions",
          {
              {"CausalConvWithState", causalConvolution},
              {"Col2Im", columnsToImage},
              {"Conv", convolution},
              {"ConvTranspose", transposedConvolution},
          }};
}

} // namespace mlc::importer
