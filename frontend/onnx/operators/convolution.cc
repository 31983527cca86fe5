// Convolutions and their transposes.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/activations.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/windows.h"

namespace mlc::importer {
namespace {

Results convolution(const Node &n) {
  Tensor sums = convolve(n.b, n[0], n[1], n.count("group"), convolutionWindow(n, n[0], n[1]), 0);
  return addBias(n, sums, 2, n[0].type);
}

// Adds up overlapping blocks. `columns` is [N, channels * taps, blocks], and the blocks lie in the
// image as the outputs of `w` do.
Tensor addBlocks(Builder &b, const Tensor &columns, const Window &w, Dim channels,
                 const Shape &image) {
  auto addTap = [&](const Point &p) {
    Scalars taps = p.indices.from(2 + w.rank());
    Scalar exists = b.scalar(Element::Bool, 1);
    Scalars blocks;
    for (int64_t i = 0; i < w.rank(); ++i) {
      Scalar offset = p.indices[2 + i] + w.before[i] - taps[i] * w.dilations[i];
      exists = exists & isWithin(offset, w.output[i] * w.strides[i]) & (offset % w.strides[i] == 0);
      blocks.push_back(clamp(offset / w.strides[i], 0, w.output[i] - 1));
    }
    Scalar row = p.indices[1] * product(w.kernel) + linearize(b, taps, w.kernel);
    return p.accumulator +
           select(exists, b.extract(columns, {p.indices[0], row, linearize(b, blocks, w.output)}),
                  0);
  };
  return accumulate(b, b.scalar(widened(columns.type), 0),
                    Shape{columns.shape[0], channels} + image, w.kernel, {}, addTap, {columns});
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

// A transposed convolution as it is defined: each input element adds a block to the result.
Tensor transposeByBlocks(Builder &b, const Tensor &x, const Tensor &weights, int64_t groups,
                         const Window &w) {
  Window blocks = w;
  blocks.output = x.shape.from(2);
  Dim count = product(blocks.output);
  Dim depth = floorDiv(weights.shape[0], groups);
  Dim rows = product(weights.shape.from(1));
  Tensor columns = contract(b,
                            {{reshape(b, x, {x.shape[0], groups, depth, count}), {-1, -2, -3, -4}},
                             {reshape(b, weights, {groups, depth, rows}), {-2, -3, -5}}},
                            {-1, -2, -5, -4});
  return addBlocks(b, reshape(b, columns, {x.shape[0], rows * groups, count}), blocks,
                   weights.shape[1] * groups, w.output);
}

// Output position q * stride + r reads only every stride-th tap, starting from r. Each such phase
// is an ordinary convolution with this window.
Window phaseWindow(const Window &w, const Shape &input) {
  int64_t rank = w.rank();
  Window plain{{}, Integers(rank, 1), Integers(rank, 1), {}, {}, Shape(rank, 0)};
  for (int64_t i = 0; i < rank; ++i) {
    Dim first = floorDiv(w.before[i], w.strides[i]);
    plain.kernel.push_back(ceilDiv(w.extent(i), w.strides[i]));
    plain.output.push_back(ceilDiv(w.before[i] + w.output[i], w.strides[i]) - first);
    plain.before.push_back(plain.kernel[i] - 1 - first);
    plain.after.push_back(first + plain.output[i] - input[i]);
  }
  return plain;
}

// Computes all phases as further output channels of one convolution, and then interleaves them.
Tensor transposeByPhases(Builder &b, const Tensor &x, const Tensor &weights, int64_t groups,
                         const Window &w) {
  Window plain = phaseWindow(w, x.shape.from(2));
  int64_t rank = w.rank();
  Dim depth = floorDiv(weights.shape[0], groups);
  Dim filters = weights.shape[1];
  Shape phases = w.strides.as<Dim>();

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
  Tensor sums = convolve(b, x, reshape(b, kernels, Shape{product(channels), depth} + plain.kernel),
                         groups, plain, 0);

  Integers order{0, 1, rank + 2};
  Shape full{x.shape[0], filters * groups};
  Shape skipped{0, 0};
  for (int64_t i = 0; i < rank; ++i) {
    order = order + Integers{rank + 3 + i, 2 + i};
    full.push_back(plain.output[i] * phases[i]);
    skipped.push_back(w.before[i] - floorDiv(w.before[i], phases[i]) * phases[i]);
  }
  Tensor interleaved =
      reshape(b, transpose(b, reshape(b, sums, sums.shape.replacing(1, channels)), order), full);
  return slice(b, interleaved, skipped, full.first(2) + w.output, Shape(rank + 2, 1));
}

Scalar hasNonFinite(Builder &b, const Tensor &x) {
  if (isFinite(x))
    return b.scalar(Element::Bool, 0);
  auto keepLarger = [](const Point &p) { return max(p.accumulator, abs(p[0])); };
  Reduction all(b, x.shape, iota(0, x.rank()));
  Scalar largest = b.only(all.reduce(b.scalar(widened(x.type), 0), x, {}, keepLarger));
  return !(largest < highest(b, x.type));
}

// Phases multiply by zeros that the operator does not have: those that fill the kernel up to a
// multiple of the stride, and those around the input. Whether one could meet a NaN or an infinity.
Scalar spoilsPhases(Builder &b, const Tensor &x, const Tensor &weights, const Window &w) {
  Window plain = phaseWindow(w, x.shape.from(2));
  bool padsKernel = product(plain.kernel + w.strides.as<Dim>()) != product(w.kernel);
  bool padsInput =
      llvm::any_of(plain.before + plain.after, [](Dim pad) { return lessEqual(pad, 0) != 1; });
  Scalar spoils = padsKernel ? hasNonFinite(b, x) : b.scalar(Element::Bool, 0);
  return padsInput ? spoils | hasNonFinite(b, weights) : spoils;
}

Results transposedConvolution(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  expectRank(n[1], x.rank(), "the weights");
  Tensor weights = b.withShape(n[1], n[1].shape.with(0, x.shape[1]));
  if (n.has("kernel_shape"))
    weights = b.withShape(weights, weights.shape.first(2) + n.integers("kernel_shape").as<Dim>());
  int64_t groups = n.count("group");
  Window w = transposedWindow(n, x.shape.from(2), weights.shape.from(2));
  Tensor fast = addBias(n, transposeByPhases(b, x, weights, groups, w), 2, x.type);
  Scalar hasBlocks = b.scalar(Element::Bool, less(0, product(x.shape.from(2))));
  Scalar isSpoilt = hasBlocks & spoilsPhases(b, x, weights, w);
  if (isSpoilt.constant() == 0.0)
    return fast;
  auto exactly = [&] {
    return State{{addBias(n, transposeByBlocks(b, x, weights, groups, w), 2, x.type)}};
  };
  return when(b, isSpoilt, {{fast}}, exactly).tensors[0];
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
  return convert(b, addBlocks(b, columns, w, leading[1], image), columns.type);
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
