// Sorting and selection in generated code.
#ifndef MLC_FRONTEND_BUILDER_TOURNAMENT_H
#define MLC_FRONTEND_BUILDER_TOURNAMENT_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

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

#endif // MLC_FRONTEND_BUILDER_TOURNAMENT_H
