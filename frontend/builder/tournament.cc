#include "frontend/builder/tournament.h"

#include "frontend/builder/control.h"

namespace mlc::importer {

// Entry m holds the winner of entries 2m and 2m + 1, and item i starts at entry count + i.
Tensor Tournament::play(const Tensor &tree, const Scalar &match) {
  Scalar left = b.extract(tree, {match * 2}).to(Element::Index);
  Scalar right = b.extract(tree, {match * 2 + 1}).to(Element::Index);
  Scalar low = min(left, right);
  Scalar high = max(left, right);
  Scalar highWins = (low < 0) | before(max(high, 0), max(low, 0));
  return b.insert(select(highWins, high, low), tree, {match});
}

Tensor Tournament::build(llvm::function_ref<Scalar(const Scalar &)> enters) {
  Tensor tree = update(b, {count}, b.filled(Element::I64, {count * 2 + 2}, -1),
                       [&](const Scalars &at, const Tensor &current) {
                         Scalar item = enters ? select(enters(at[0]), at[0], -1) : at[0];
                         return b.insert(item, current, {at[0] + count});
                       });
  return update(b, {max(count - 1, 0)}, tree, [&](const Scalars &at, const Tensor &current) {
    return play(current, count - 1 - at[0]);
  });
}

Tensor Tournament::removeFirst(const Tensor &tree) {
  Scalar leaf = first(tree) + count;
  return repeatWhile(
             b, {{b.insert(-1, tree, {leaf})}, {leaf / 2}},
             [](const State &state) { return state.scalars[0] > 0; },
             [&](const State &state) {
               return State{{play(state.tensors[0], state.scalars[0])}, {state.scalars[0] / 2}};
             })
      .tensors[0];
}

} // namespace mlc::importer
