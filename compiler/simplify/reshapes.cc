#include "compiler/simplify/reshapes.h"

#include "compiler/simplify/generics.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {
namespace {

// How many dimensions of each shape the shortest part at their front takes.
std::optional<std::pair<size_t, size_t>> findPart(ArrayRef<Size> from, ArrayRef<Size> to) {
  Size left;
  for (size_t i = 0; i < from.size(); ++i) {
    left = left * from[i];
    Size right;
    for (size_t j = 0; j < to.size() && !left.is(1) && !left.is(0); ++j) {
      right = right * to[j];
      if (left == right)
        return std::pair(i + 1, j + 1);
    }
  }
  return std::nullopt;
}

using Counts = SmallVector<std::pair<size_t, size_t>>;

// Takes parts from the front of both shapes, for as long as there are any.
Counts takeParts(Shape &from, Shape &to) {
  Counts counts;
  while (auto count = findPart(from, to)) {
    counts.push_back(*count);
    from.erase(from.begin(), from.begin() + count->first);
    to.erase(to.begin(), to.begin() + count->second);
  }
  return counts;
}

RankedTensorType withShape(Value tensor, ArrayRef<Size> shape) {
  return RankedTensorType::get(llvm::map_to_vector(shape, [](const Size &s) { return s.extent(); }),
                               getElementTypeOrSelf(tensor));
}

Value reshapeByParts(OpBuilder &builder, Location loc, Sizes &sizes, Value value,
                     ArrayRef<Size> from, ArrayRef<Size> to) {
  SmallVector<ReassociationIndices> collapsed, expanded;
  Shape middle;
  for (const ReshapePart &part : partitionDimensions(from, to)) {
    collapsed.push_back(part.from);
    expanded.push_back(part.to);
    // A static zero does not make a dynamic dimension static.
    Size &product = middle.emplace_back();
    for (int64_t dim : part.to)
      product = !to[dim].isStatic() ? to[dim] : product.isStatic() ? product * to[dim] : product;
  }
  if (from.size() != middle.size())
    value = tensor::CollapseShapeOp::create(builder, loc, value, collapsed);
  if (value.getType() != withShape(value, middle))
    value = tensor::CastOp::create(builder, loc, withShape(value, middle), value);
  if (to.size() != middle.size())
    value = tensor::ExpandShapeOp::create(builder, loc, withShape(value, to), value, expanded,
                                          sizes.build(builder, loc, to));
  return value;
}

} // namespace

bool isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) && isDense(op);
}

Value stripReshapes(Value value) {
  while (isReshape(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

SmallVector<ReshapePart> partitionDimensions(ArrayRef<Size> from, ArrayRef<Size> to) {
  if (from.empty() || to.empty())
    return {};
  Shape restFrom(from), restTo(to);
  Counts counts = takeParts(restFrom, restTo);
  std::ranges::reverse(restFrom);
  std::ranges::reverse(restTo);
  Counts back = takeParts(restFrom, restTo);
  if (!restFrom.empty() && !restTo.empty()) {
    counts.emplace_back(restFrom.size(), restTo.size());
  } else {
    auto &neighbour = counts.empty() ? back.back() : counts.back();
    neighbour.first += restFrom.size();
    neighbour.second += restTo.size();
  }
  llvm::append_range(counts, llvm::reverse(back));

  SmallVector<ReshapePart> parts;
  int64_t nextFrom = 0, nextTo = 0;
  for (auto [fromCount, toCount] : counts) {
    ReshapePart &part = parts.emplace_back();
    while (part.from.size() < fromCount)
      part.from.push_back(nextFrom++);
    while (part.to.size() < toCount)
      part.to.push_back(nextTo++);
  }
  return parts;
}

Value createReshape(OpBuilder &builder, Location loc, Sizes &sizes, Value value,
                    ArrayRef<Size> shape) {
  value = stripReshapes(value);
  Shape from = sizes.shapeOf(value);
  if (ArrayRef(from) == shape)
    return value;
  if (value.getDefiningOp<tensor::EmptyOp>())
    return createEmpty(builder, loc, sizes, shape, getElementTypeOrSelf(value));
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    return createFill(builder, loc, sizes, shape, fill.value(), getElementTypeOrSelf(value));

  // Rank 0 reshapes only to and from static ones.
  auto isOne = [](const Size &size) { return size.is(1); };
  if ((from.empty() && !llvm::all_of(shape, isOne)) ||
      (shape.empty() && !llvm::all_of(from, isOne))) {
    value = reshapeByParts(builder, loc, sizes, value, from, Size{1});
    from = {Size{1}};
  }
  return reshapeByParts(builder, loc, sizes, value, from, shape);
}

} // namespace mlc
