// Loops and branches, for what is sequential by nature.
#ifndef MLC_FRONTEND_ONNX_BUILDER_CONTROL_H
#define MLC_FRONTEND_ONNX_BUILDER_CONTROL_H

#include "frontend/onnx/builder/builder.h"

namespace mlc::importer {

// What a loop carries or a branch yields. Each entry keeps the type and the shape that it starts
// with.
struct State {
  Tensors tensors;
  Scalars scalars;
};

State repeat(Builder &b, const Scalar &count, const State &initial,
             llvm::function_ref<State(const Scalar &, const State &)> body);
// Visits every position of `shape` in row-major order.
State forEach(Builder &b, const Shape &shape, const State &initial,
              llvm::function_ref<State(const Scalars &, const State &)> body);
// The same, carrying one tensor.
Tensor update(Builder &b, const Shape &shape, const Tensor &initial,
              llvm::function_ref<Tensor(const Scalars &, const Tensor &)> body);
State repeatWhile(Builder &b, const State &initial,
                  llvm::function_ref<Scalar(const State &)> condition,
                  llvm::function_ref<State(const State &)> body);
// What `body` returns if the condition holds, or else `otherwise`.
State when(Builder &b, const Scalar &condition, const State &otherwise,
           llvm::function_ref<State()> body);

// A priority queue over the items 0 to count - 1, as a tournament tree in a tensor. Building it
// takes `count` comparisons, and each item taken log2(count) more.
class Tournament {
public:
  // Whether item `a` comes before item `b`. Among equals, the lower number is first.
  using Order = std::function<Scalar(const Scalar &a, const Scalar &b)>;

  Tournament(Builder &b, Dim count, Order before) : b(b), count(count), before(std::move(before)) {}

  // Items that `enters` rejects are left out.
  Tensor build(llvm::function_ref<Scalar(const Scalar &)> enters = nullptr);
  // The first item that is left, or -1.
  Scalar first(const Tensor &tree) { return b.extract(tree, {1}).to(Element::Index); }
  Tensor removeFirst(const Tensor &tree);

private:
  Tensor play(const Tensor &tree, const Scalar &match);

  Builder &b;
  Dim count;
  Order before;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_BUILDER_CONTROL_H
