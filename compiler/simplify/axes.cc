#include "compiler/simplify/axes.h"

using namespace mlir;

namespace mlc {

Axis Axes::create(Size size) {
  auto axis = static_cast<Axis>(nodes.size());
  bool isEmpty = size.is(0);
  nodes.push_back({axis, std::move(size), 1, isEmpty});
  return axis;
}

Axis Axes::find(Axis axis) const {
  while (nodes[axis].parent != axis)
    axis = nodes[axis].parent;
  return axis;
}

Axes::Node &Axes::edit(Axis axis) {
  undo.emplace_back(axis, nodes[axis]);
  return nodes[axis];
}

void Axes::freeze(Axis axis) { nodes[find(axis)].isFrozen = true; }

void Axes::preferWhole(Axis axis, int64_t grain) {
  Node &node = nodes[find(axis)];
  node.grain = std::max(node.grain, grain);
}

void Axes::join(Axis left, Axis right) {
  left = find(left);
  right = find(right);
  if (left == right)
    return;
  if (nodes[left].members < nodes[right].members)
    std::swap(left, right);
  Node &root = edit(left), &child = edit(right);
  child.parent = left;
  root.members += child.members;
  root.grain = std::max(root.grain, child.grain);
  root.isFrozen |= child.isFrozen;
  // Of two spellings of a size, the one that shows more factors allows more splits.
  auto merit = [&](const Size &size) {
    return std::tuple(sizes.isKnownOnEntry(size), size.unknowns.size(), size.factor);
  };
  if (merit(child.size) > merit(root.size))
    root.size = child.size;
}

SmallVector<Axis> Axes::factorsOf(ArrayRef<Axis> axes) const {
  SmallVector<Axis> factors;
  for (Axis axis : axes) {
    const Node &node = nodes[find(axis)];
    if (node.parts)
      factors.append(factorsOf({node.parts->first, node.parts->second}));
    else if (!node.size.is(1))
      factors.push_back(node.parent);
  }
  return factors;
}

SmallVector<Axis> Axes::preferredFactorsOf(Axis axis) const {
  const Node &node = nodes[find(axis)];
  if (!node.parts)
    return factorsOf(axis);
  SmallVector<Axis> factors = preferredFactorsOf(node.parts->first);
  factors.append(preferredFactorsOf(node.parts->second));
  if (sizeOf(factors.back()).factor % node.grain != 0)
    return {node.parent};
  return factors;
}

bool Axes::split(Axis axis, const Size &innerSize) {
  std::optional<Size> outerSize = nodes[axis].size.dividedBy(innerSize);
  if (!outerSize || nodes[axis].isFrozen || !sizes.isKnownOnEntry(nodes[axis].size))
    return false;
  Axis inner = create(innerSize), outer = create(*outerSize);
  edit(axis).parts = {outer, inner};
  return true;
}

bool Axes::tryUnify(ArrayRef<Axis> left, ArrayRef<Axis> right) {
  SmallVector<Axis> restLeft = factorsOf(left), restRight = factorsOf(right);
  while (!restLeft.empty() && !restRight.empty()) {
    Axis a = restLeft.back(), b = restRight.back();
    Size sizeA = sizeOf(a), sizeB = sizeOf(b);
    // The last two are equal because the products are.
    bool areLast = restLeft.size() == 1 && restRight.size() == 1;
    if (sizeA == sizeB || (areLast && !sizeA.isStatic() && !sizeB.isStatic())) {
      join(a, b);
      restLeft.pop_back();
      restRight.pop_back();
    } else if (!split(a, sizeB) && !split(b, sizeA)) {
      return false;
    }
    restLeft = factorsOf(restLeft);
    restRight = factorsOf(restRight);
  }
  return restLeft.empty() && restRight.empty();
}

void Axes::unify(ArrayRef<Axis> left, ArrayRef<Axis> right) {
  undo.clear();
  if (tryUnify(left, right))
    return;
  for (auto &[axis, node] : llvm::reverse(undo))
    nodes[axis] = node;
}

} // namespace mlc
