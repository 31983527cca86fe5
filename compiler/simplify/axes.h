// Classes of loops and dimensions that must be split in the same way.
#ifndef MLC_COMPILER_SIMPLIFY_AXES_H
#define MLC_COMPILER_SIMPLIFY_AXES_H

#include "compiler/simplify/sizes.h"

namespace mlc {

using Axis = unsigned;

// A union-find structure whose classes are either whole or the product of an outer and an inner
// one.
class Axes {
public:
  explicit Axes(const Sizes &sizes) : sizes(sizes) {}

  Axis create(Size size);
  // Forbids splitting `axis`, which must still be whole.
  void freeze(Axis axis);
  // Asks that `axis`, which must still be whole, be used whole unless its innermost factor is a
  // multiple of `grain`.
  void preferWhole(Axis axis, int64_t grain);
  // Merges two axes of one size that are still whole.
  void join(Axis left, Axis right);
  // Splits and merges axes until the two products have the same factors. Changes nothing if they
  // cannot, as with 2x3 and 3x2.
  void unify(llvm::ArrayRef<Axis> left, llvm::ArrayRef<Axis> right);

  // The whole axes that `axes` consist of, outermost first and without those of size 1.
  llvm::SmallVector<Axis> factorsOf(llvm::ArrayRef<Axis> axes) const;
  // The same, but without splitting those that prefer to be whole.
  llvm::SmallVector<Axis> preferredFactorsOf(Axis axis) const;
  const Size &sizeOf(Axis axis) const { return nodes[find(axis)].size; }

private:
  struct Node {
    Axis parent;
    Size size;
    unsigned members = 1;
    bool isFrozen = false;
    int64_t grain = 1;
    std::optional<std::pair<Axis, Axis>> parts;
  };

  Axis find(Axis axis) const;
  Node &edit(Axis axis);
  bool split(Axis axis, const Size &innerSize);
  bool tryUnify(llvm::ArrayRef<Axis> left, llvm::ArrayRef<Axis> right);

  const Sizes &sizes;
  std::vector<Node> nodes;
  // What the current `unify` has overwritten.
  std::vector<std::pair<Axis, Node>> undo;
};

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_AXES_H
