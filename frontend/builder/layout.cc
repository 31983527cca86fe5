#include "frontend/builder/layout.h"

#include "frontend/builder/errors.h"
#include "frontend/builder/generic.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// Where a run of axes ends in the old shape and in the new, when both hold the same elements.
using Boundary = std::pair<int64_t, int64_t>;

std::optional<Boundary> nextBoundary(const Shape &from, const Shape &to, Boundary start) {
  for (int64_t i = start.first + 1; i <= from.size(); ++i)
    for (int64_t j = start.second + 1; j <= to.size(); ++j)
      if (product(from.slice(start.first, i)) == product(to.slice(start.second, j)))
        return Boundary(i, j);
  return std::nullopt;
}

// Starts with (0, 0) and ends with both ranks.
List<Boundary> matchAxes(const Shape &from, const Shape &to) {
  List<Boundary> boundaries{{0, 0}};
  while (std::optional<Boundary> next = nextBoundary(from, to, boundaries.back()))
    boundaries.push_back(*next);
  auto [i, j] = boundaries.back();
  if (i == from.size() || j == to.size()) {
    boundaries.back() = {from.size(), to.size()};
    return boundaries;
  }
  // Only a call can tell that the rest agree. Their common end still stays apart.
  int64_t common = 0;
  while (i + common + 1 < from.size() && j + common + 1 < to.size() &&
         from[from.size() - 1 - common] == to[to.size() - 1 - common])
    ++common;
  for (; common >= 0; --common)
    boundaries.emplace_back(from.size() - common, to.size() - common);
  return boundaries;
}

ReassociationIndices run(int64_t start, int64_t stop) {
  return llvm::to_vector<2>(llvm::seq(start, stop));
}

} // namespace

Tensor reshape(Builder &b, const Tensor &given, const Shape &target) {
  auto resolved = [&] { return target.map([&](Dim size) { return b.resolve(size); }); };
  Tensor tensor = b.resolve(given);
  Shape shape = resolved();
  if (shape == tensor.shape)
    return tensor;
  b.typeOf(tensor.type, shape);
  if (equal(product(tensor.shape), product(shape)) == 0)
    mismatch("the shape " + describe(tensor.shape) + " cannot become " + describe(shape));
  if (tensor.elements && isSmall(shape))
    return b.fromElements(tensor.type, shape, *tensor.elements);
  if (tensor.shape.contains(0) || shape.contains(0)) {
    b.unify(product(tensor.shape), product(shape));
    return b.empty(tensor.type, shape);
  }

  SmallVector<ReassociationIndices> collapsed;
  SmallVector<ReassociationIndices> expanded;
  List<Boundary> boundaries{{0, 0}};
  if (shape.empty() || tensor.rank() == 0) {
    for (Dim size : shape + tensor.shape)
      b.unify(size, 1);
  } else {
    boundaries = matchAxes(tensor.shape, shape);
  }
  for (auto [start, stop] : llvm::zip(boundaries, llvm::drop_begin(boundaries))) {
    b.unify(product(tensor.shape.slice(start.first, stop.first)),
            product(shape.slice(start.second, stop.second)));
    collapsed.push_back(run(start.first, stop.first));
    expanded.push_back(run(start.second, stop.second));
  }
  shape = resolved();
  Value value = b.resolve(tensor).value;
  if (std::cmp_not_equal(collapsed.size(), tensor.rank()))
    value = tensor::CollapseShapeOp::create(b.ir, b.loc, value, collapsed);
  if (std::cmp_not_equal(expanded.size(), shape.size())) {
    RankedTensorType type = b.typeOf(tensor.type, shape);
    value = b.castTo(value, tensor::CollapseShapeOp::inferCollapsedType(type, expanded));
    value = tensor::ExpandShapeOp::create(b.ir, b.loc, type, value, expanded, b.mixed(shape));
  }
  return b.assume(value, tensor.type, shape);
}

Tensor unsqueeze(Builder &b, const Tensor &tensor, const Integers &axes) {
  Integers positions = checkedAxes(axes, tensor.rank() + axes.size());
  llvm::sort(positions);
  Shape shape = tensor.shape;
  for (int64_t position : positions)
    shape = shape.inserting(position, 1);
  return reshape(b, tensor, shape);
}

Tensor asRows(Builder &b, const Tensor &tensor) {
  return tensor.rank() == 1 ? unsqueeze(b, tensor, {0}) : tensor;
}

Tensor squeeze(Builder &b, const Tensor &tensor, const Integers &axes) {
  Integers positions = checkedAxes(axes, tensor.rank());
  llvm::sort(positions, std::greater<>());
  Shape ones = tensor.shape;
  Shape shape = tensor.shape;
  for (int64_t position : positions) {
    ones[position] = 1;
    shape = shape.without(position);
  }
  return reshape(b, b.withShape(tensor, ones), shape);
}

Tensor transpose(Builder &b, const Tensor &tensor, const Integers &permutation) {
  expectRank(tensor, permutation.size(), "the transposed input");
  Integers order = checkedAxes(permutation, tensor.rank());
  if (llvm::is_sorted(order))
    return tensor;
  Integers inverse = iota(0, tensor.rank()).map([&](int64_t axis) { return order.indexOf(axis); });
  return generate(b, tensor.type, tensor.shape.pick(order), {along(b, tensor, inverse)},
                  [](const Point &p) { return p[0]; });
}

Tensor moveAxis(Builder &b, const Tensor &tensor, int64_t from, int64_t to) {
  return transpose(b, tensor, iota(0, tensor.rank()).without(from).inserting(to, from));
}

Tensor repeatElements(Builder &b, const Tensor &tensor, const Shape &counts, bool inPlace) {
  Shape split;
  Shape merged;
  Integers own;
  for (int64_t i = 0; i < tensor.rank(); ++i) {
    Shape copies = counts[i] == 1 ? Shape() : Shape{counts[i]};
    own.push_back(split.size() + (inPlace ? 0 : copies.size()));
    split = split + copies.inserting(inPlace ? 0 : copies.size(), tensor.shape[i]);
    merged.push_back(counts[i] * tensor.shape[i]);
  }
  if (split == tensor.shape)
    return tensor;
  auto copy = [](const Point &p) { return p[0]; };
  return reshape(b, generate(b, tensor.type, split, {along(b, tensor, own)}, copy), merged);
}

Tensor slice(Builder &b, const Tensor &tensor, const Shape &starts, const Shape &sizes,
             const Shape &steps) {
  // What starts at the end can only be empty, and MLIR accepts it only if its type says so.
  for (int64_t i = 0; i < tensor.rank(); ++i)
    if (sizes[i] != 0 && lessEqual(tensor.shape[i], starts[i]) == 1)
      return slice(b, tensor, starts, sizes.with(i, 0), steps);
  if (sizes == tensor.shape && steps == Shape(tensor.rank(), 1))
    return tensor;
  bool forwards =
      llvm::all_of(steps, [](Dim step) { return step.isConstant() && step.constant() > 0; });
  if (forwards && !sizes.contains(0) && !(tensor.isKnown() && isSmall(sizes)))
    return {tensor::ExtractSliceOp::create(b.ir, b.loc, b.typeOf(tensor.type, sizes), tensor.value,
                                           b.mixed(starts), b.mixed(sizes), b.mixed(steps)),
            tensor.type, sizes};
  auto read = [&](const Point &p) {
    return b.extract(tensor, iota(0, tensor.rank()).map([&](int64_t i) {
      return p.indices[i] * steps[i] + starts[i];
    }));
  };
  return generate(b, tensor.type, sizes, {}, read, {tensor});
}

Tensor sliceAxis(Builder &b, const Tensor &tensor, int64_t axis, Dim start, Dim size) {
  return slice(b, tensor, Shape(tensor.rank(), 0).with(axis, start), tensor.shape.with(axis, size),
               Shape(tensor.rank(), 1));
}

Tensor take(Builder &b, const Tensor &tensor, int64_t axis, Dim position) {
  if (tensor.shape[axis] == 0)
    return b.empty(tensor.type, tensor.shape.without(axis));
  return squeeze(b, sliceAxis(b, tensor, axis, position, 1), {axis});
}

Tensor insertSlice(Builder &b, const Tensor &part, const Tensor &tensor, const Shape &starts) {
  if (part.shape.contains(0) || tensor.shape.contains(0))
    return tensor;
  if (part.shape == tensor.shape)
    return part;
  return {tensor::InsertSliceOp::create(b.ir, b.loc, part.value, tensor.value, b.mixed(starts),
                                        b.mixed(part.shape), b.mixed(Shape(part.rank(), 1))),
          tensor.type, tensor.shape};
}

Tensor put(Builder &b, const Tensor &part, const Tensor &tensor, Dim position) {
  return insertSlice(b, unsqueeze(b, b.withShape(part, tensor.shape.from(1)), {0}), tensor,
                     Shape(tensor.rank(), 0).with(0, position));
}

Tensor pad(Builder &b, const Tensor &tensor, const Shape &before, const Shape &after,
           const Scalar &value) {
  Shape shape;
  Shape starts;
  Shape sizes;
  Shape low;
  Shape high;
  for (int64_t i = 0; i < tensor.rank(); ++i) {
    b.checkSummand(before[i], "a pad");
    b.checkSummand(after[i], "a pad");
    Dim size = tensor.shape[i];
    shape.push_back(b.checkedSize(size + before[i] + after[i]));
    starts.push_back(clamp(-before[i], 0, size));
    sizes.push_back(max(size + min(before[i], 0) + min(after[i], 0), 0));
    low.push_back(after[i].range().low >= 0 && before[i].range().low >= 0
                      ? before[i]
                      : clamp(before[i], 0, shape[i]));
    high.push_back(shape[i] - sizes[i] - low[i]);
  }
  b.checkElementCount(shape);
  Tensor kept = slice(b, tensor, starts, sizes, Shape(tensor.rank(), 1));
  if (sizes == shape)
    return kept;
  if (sizes.contains(0))
    return b.filled(tensor.type, shape, value);
  return {tensor::PadOp::create(b.ir, b.loc, b.typeOf(tensor.type, shape), kept.value, b.mixed(low),
                                b.mixed(high), b.scalar(tensor.type, value).value()),
          tensor.type, shape};
}

Tensor concat(Builder &b, const Tensors &given, int64_t axis) {
  Shape shape = given[0].shape.with(axis, 0);
  Tensors parts;
  for (const Tensor &part : given) {
    expectRank(part, shape.size(), "each joined input");
    Tensor checked = b.withShape(part, shape.with(axis, part.shape[axis]));
    shape = checked.shape.with(axis, shape[axis] + checked.shape[axis]);
    if (checked.shape[axis] != 0)
      parts.push_back(checked);
  }
  if (isSmall(shape) && llvm::all_of(parts, [](const Tensor &part) { return part.isKnown(); })) {
    Scalars elements;
    int64_t rows = shape.contains(0) ? 0 : product(shape.first(axis)).constant();
    for (int64_t row = 0; row < rows; ++row) {
      for (const Tensor &part : parts) {
        int64_t length = product(part.shape.from(axis)).constant();
        elements = elements + expect(part.elements, "each part's elements are known")
                                  .slice(row * length, (row + 1) * length);
      }
    }
    return b.fromElements(given[0].type, shape, elements);
  }
  if (shape.contains(0))
    return b.empty(given[0].type, shape);
  if (parts.size() == 1)
    return b.resolve(parts[0]);
  List<Value> values = parts.map([&](const Tensor &part) { return b.resolve(part).value; });
  return b.resolve(b.assume(tensor::ConcatOp::create(b.ir, b.loc, axis, ValueRange(values)),
                            parts[0].type, shape));
}

Tensor stack(Builder &b, const Tensors &parts, int64_t axis) {
  return concat(b, parts.map([&](const Tensor &part) { return unsqueeze(b, part, {axis}); }), axis);
}

Tensors split(Builder &b, const Tensor &tensor, int64_t axis, const Shape &given) {
  Shape sizes = given.map([&](Dim size) { return b.checkedSize(size); });
  Shape starts{0};
  for (Dim size : sizes) {
    b.check(lessEqual(size, tensor.shape[axis]),
            "a part is longer than the axis that is split: {} and {}", {size, tensor.shape[axis]});
    starts.push_back(starts.back() + size);
  }
  b.check(equal(starts.back(), tensor.shape[axis]),
          "parts of sizes " + placeholders(sizes) + " do not make up {}",
          sizes + Shape{tensor.shape[axis]});
  return iota(0, sizes.size()).map([&](int64_t i) {
    return sliceAxis(b, tensor, axis, starts[i], sizes[i]);
  });
}

Tensor gather(Builder &b, const Tensor &tensor, const Tensor &indices, int64_t axis) {
  Dim size = tensor.shape[axis];
  Shape shape = tensor.shape.replacing(axis, indices.shape);
  if (indices.isKnown() && product(indices.shape) == 1) {
    Dim given = b.dimOf(b.only(indices));
    Dim position = select(less(given, 0), given + size, given);
    b.check(both(lessEqual(0, position), less(position, size)),
            "an index is out of range for size {}: {}", {size, given});
    return reshape(b, sliceAxis(b, tensor, axis, position, 1), shape);
  }
  auto read = [&](const Point &p) {
    return b.extract(tensor, p.indices.first(axis) + Scalars{b.checkedIndex(p[0], size)} +
                                 p.indices.from(axis + indices.rank()));
  };
  return generate(b, tensor.type, shape, {along(b, indices, iota(axis, axis + indices.rank()))},
                  read, {tensor});
}

Tensor positionsBelow(Builder &b, Dim count) {
  return generate(b, Element::I64, {count}, {}, [](const Point &p) { return p.indices[0]; });
}

Scalar linearize(Builder &b, const Scalars &indices, const Shape &shape) {
  Scalar offset = b.index(0);
  for (int64_t i = 0; i < shape.size(); ++i)
    offset = offset * shape[i] + indices[i];
  return offset;
}

Scalars delinearize(Scalar offset, const Shape &shape) {
  Scalars indices(shape.size());
  for (int64_t i = shape.size() - 1; i >= 0; --i) {
    indices[i] = i == 0 ? offset : offset % max(shape[i], 1);
    offset = offset / max(shape[i], 1);
  }
  return indices;
}

} // namespace mlc::importer
