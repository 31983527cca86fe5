// The sliding window that convolutions and poolings share.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_WINDOWS_H
#define MLC_FRONTEND_ONNX_OPERATORS_WINDOWS_H

#include "frontend/builder/generic.h"
#include "frontend/onnx/node.h"

namespace mlc::importer {

// Every list has an entry for each spatial axis.
struct Window {
  // Reads strides, dilations and pads, and leaves `output` empty.
  static Window fromAttributes(const Node &node, const Shape &kernel);
  // Also applies auto_pad and ceil_mode for an input of these spatial sizes.
  static Window over(const Node &node, const Shape &input, const Shape &kernel);

  [[nodiscard]] int64_t rank() const { return kernel.size(); }
  // The kernel's size with its dilation.
  [[nodiscard]] Dim extent(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  // Pads the last axes of `tensor`.
  [[nodiscard]] Tensor padded(Builder &b, const Tensor &tensor, const Scalar &value) const;
  // Where loops over the output and the kernel, which start at these positions, read the padded
  // input.
  [[nodiscard]] Subscripts subscripts(Builder &b, int64_t outputLoop, int64_t kernelLoop) const;
  // The same as a number, in the input without its padding.
  [[nodiscard]] Scalar position(int64_t axis, const Scalar &output, const Scalar &tap) const {
    return output * strides[axis] + tap * dilations[axis] - before[axis];
  }

  Shape kernel;
  Integers strides;
  Integers dilations;
  Shape before;
  Shape after;
  // What ceil_mode adds past `after`.
  Shape overhang;
  Shape output;
};

// The window of a node that convolves `input` with `weights`.
Window convolutionWindow(const Node &node, const Tensor &input, const Tensor &weights);

// `input` is [N, C, spatial...] and `weights` is [M, C / groups, kernel...]. The result is in
// accumulatorOf(type).
Tensor convolve(Builder &b, const Tensor &input, const Tensor &weights, int64_t groups,
                const Window &window, const Scalar &padding);
// Adds input `bias` of the node to each channel, if the node has it, and converts to `type`.
Tensor addBias(const Node &node, const Tensor &sums, int64_t bias, Element type);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_WINDOWS_H
