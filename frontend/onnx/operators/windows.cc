#include "frontend/onnx/operators/windows.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"

namespace mlc::importer {
namespace {

Integers sizeList(const Node &n, llvm::StringRef name, int64_t count, int64_t usual,
                  int64_t least) {
  Integers list = n.integers(name);
  if (list.empty())
    list.assign(count, usual);
  if (list.size() != count)
    mismatch("its " + name + " must have " + llvm::Twine(count) + " entries");
  if (llvm::any_of(list, [&](int64_t entry) { return entry < least || !llvm::isInt<24>(entry); }))
    refuse("its " + name + " are out of range");
  return list;
}

} // namespace

Window Window::fromAttributes(const Node &n, const Shape &kernel) {
  int64_t rank = kernel.size();
  if (rank == 0)
    mismatch("its input has no spatial axes");
  for (Dim size : kernel)
    n.b.check(both(less(0, size), less(size, 1 << 24)), "the kernel's size is out of range: {}",
              {size});
  Shape pads = sizeList(n, "pads", 2 * rank, 0, 0).as<Dim>();
  return {kernel,
          sizeList(n, "strides", rank, 1, 1),
          sizeList(n, "dilations", rank, 1, 1),
          pads.first(rank),
          pads.from(rank),
          Shape(rank, 0)};
}

Window Window::over(const Node &n, const Shape &input, const Shape &kernel) {
  if (input.size() != kernel.size())
    mismatch("its input has " + llvm::Twine(input.size()) + " spatial axes, and its kernel " +
             llvm::Twine(kernel.size()));
  Window w = fromAttributes(n, kernel);
  llvm::StringRef mode = n.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  for (int64_t i = 0; i < w.rank(); ++i) {
    int64_t stride = w.strides[i];
    if (mode.starts_with("SAME")) {
      w.output.push_back(ceilDiv(input[i], stride));
      Dim total = max((w.output[i] - 1) * stride + w.extent(i) - input[i], 0);
      w.before[i] = mode == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
      w.after[i] = total - w.before[i];
      continue;
    }
    if (mode == "VALID")
      w.before[i] = w.after[i] = 0;
    Dim room = input[i] + w.before[i] + w.after[i] - w.extent(i);
    Dim size = floorDiv(room, stride) + 1;
    if (n.flag("ceil_mode")) {
      // The last window must start inside the input or its leading pad.
      size = ceilDiv(room, stride) + 1;
      size = size - lessEqual(input[i] + w.before[i], (size - 1) * stride);
      w.overhang[i] = max((size - 1) * stride - room, 0);
    }
    n.b.check(lessEqual(0, size),
              "the kernel is larger than the padded input: {} and {} with pads {} and {}",
              {w.extent(i), input[i], w.before[i], w.after[i]});
    w.output.push_back(max(size, 0));
  }
  return w;
}

Tensor Window::padded(Builder &b, const Tensor &tensor, const Scalar &value) const {
  Shape leading(tensor.rank() - rank(), 0);
  return pad(b, tensor, leading + before,
             leading + iota(0, rank()).map([&](int64_t i) { return after[i] + overhang[i]; }),
             value);
}

Subscripts Window::subscripts(Builder &b, int64_t outputLoop, int64_t kernelLoop) const {
  return iota(0, rank()).map([&](int64_t i) {
    return loop(b, outputLoop + i) * strides[i] + loop(b, kernelLoop + i) * dilations[i];
  });
}

Window convolutionWindow(const Node &n, const Tensor &input, const Tensor &weights) {
  expectRank(weights, input.rank(), "the weights");
  Shape kernel = weights.shape.from(2);
  if (n.has("kernel_shape"))
    kernel = n.b.withShape(weights, weights.shape.first(2) + n.integers("kernel_shape").as<Dim>())
                 .shape.from(2);
  return Window::over(n, input.shape.from(2), kernel);
}

Tensor convolve(Builder &b, const Tensor &input, const Tensor &weights, int64_t groups,
                const Window &window, const Scalar &padding) {
  Dim depth = b.resolve(weights.shape[1]);
  if (equal(input.shape[1], depth * groups) == 0)
    mismatch("its input has " + input.shape[1].str() + " channels, but its weights are for " +
             (depth * groups).str());
  Dim filters = floorDiv(b.resolve(weights.shape[0]), groups);
  // An axis that a depthwise or an ungrouped convolution does not need is left out.
  Shape group = groups > 1 ? Shape{groups} : Shape();
  Shape filter = groups > 1 && filters == 1 ? Shape() : Shape{filters};
  Shape channel = groups > 1 && depth == 1 ? Shape() : Shape{depth};
  Shape result = input.shape.first(1) + group + filter + window.output;
  int64_t kernelLoop = result.size() + channel.size();
  int64_t outputLoop = result.size() - window.rank();

  Shape grouped = input.shape.replacing(1, group + channel);
  Access image{
      window.padded(b, reshape(b, b.withShape(input, input.shape.with(1, depth * groups)), grouped),
                    padding),
      loops(b, iota(0, 1 + group.size()) + iota(result.size(), kernelLoop)) +
          window.subscripts(b, outputLoop, kernelLoop)};
  Access kernel = along(b, reshape(b, weights, group + filter + channel + window.kernel),
                        iota(1, outputLoop) + iota(result.size(), kernelLoop + window.rank()));
  Tensor sums = accumulate(b, b.scalar(accumulatorOf(input.type), 0), result,
                           channel + window.kernel, {image, kernel}, multiplyAdd);
  return reshape(b, sums, Shape{input.shape[0], filters * groups} + window.output);
}

Tensor addBias(const Node &n, const Tensor &sums, int64_t bias, Element type) {
  if (!n.has(bias))
    return convert(n.b, sums, type);
  return generate(n.b, type, sums.shape, {whole(n.b, sums), along(n.b, n[bias], {1})},
                  [](const Point &p) { return p[0] + p[1]; });
}

} // namespace mlc::importer
