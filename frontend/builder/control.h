// Loops and branches, for what is sequential by nature.
#ifndef MLC_FRONTEND_BUILDER_CONTROL_H
#define MLC_FRONTEND_BUILDER_CONTROL_H

#include "frontend/builder/builder.h"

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

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_CONTROL_H
