#include "frontend/builder/generic.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// A linalg.generic before it is emitted. The first `rank` loops are the result's axes.
struct Nest {
  Element type;
  Shape sizes;
  int64_t rank;
  List<Access> inputs;
  // Only for a reduction.
  std::optional<Scalar> initial;
};

void unifySizes(Builder &b, Nest &nest) {
  for (Access &input : nest.inputs) {
    expectRank(input.tensor, input.subscripts.size(), "an input");
    Shape wanted = input.tensor.shape;
    for (int64_t i = 0; i < wanted.size(); ++i)
      if (auto plain = dyn_cast<AffineDimExpr>(input.subscripts[i]))
        wanted[i] = nest.sizes[plain.getPosition()];
    input.tensor = b.withShape(input.tensor, wanted);
  }
  nest.sizes = nest.sizes.map([&](Dim size) { return b.resolve(size); });
  for (Access &input : nest.inputs)
    input.tensor = b.resolve(input.tensor);
}

// Runs the loops now, and emits only the scalar operations that do not fold.
Tensor evaluate(Builder &b, const Nest &nest, Body body) {
  Integers sizes = nest.sizes.map([](Dim size) { return size.constant(); });
  SmallVector<int64_t> strides = computeSuffixProduct(sizes);
  int64_t steps = product(nest.sizes.from(nest.rank)).constant();
  Scalars results;
  for (int64_t i = 0, count = product(nest.sizes).constant(); i < count; ++i) {
    SmallVector<int64_t> position = mlir::delinearize(i, strides);
    Point point;
    for (int64_t index : position)
      point.indices.push_back(b.index(index));
    for (const Access &input : nest.inputs) {
      SmallVector<int64_t, 4> at =
          AffineMap::get(sizes.size(), 0, input.subscripts, b.ir.getContext()).compose(position);
      point.inputs.push_back(b.extract(input.tensor, Scalars(at.begin(), at.end())));
    }
    if (i % steps == 0)
      results.push_back(nest.initial.value_or(Scalar()));
    point.accumulator = results.back();
    results.back() = b.scalar(nest.type, body(point));
  }
  return b.fromElements(nest.type, nest.sizes.first(nest.rank), results);
}

bool isKnownScalar(const Tensor &tensor) { return tensor.isKnown() && product(tensor.shape) == 1; }

Tensor emit(Builder &b, const Nest &nest, Tensor result, Body body) {
  List<Access> operands;
  llvm::copy_if(nest.inputs, std::back_inserter(operands),
                [](const Access &input) { return !isKnownScalar(input.tensor); });
  // linalg takes each loop's size from an operand, so a window needs one that is never read.
  Integers unsized;
  for (int64_t i = nest.rank; i < nest.sizes.size(); ++i)
    if (llvm::none_of(operands, [&](const Access &a) { return a.subscripts.contains(loop(b, i)); }))
      unsized.push_back(i);
  if (!unsized.empty())
    operands.push_back(along(b, b.empty(nest.type, nest.sizes.pick(unsized)), unsized));
  operands.push_back(whole(b, result));

  List<Value> values = operands.map([](const Access &access) { return access.tensor.value; });
  List<AffineMap> maps = operands.map([&](const Access &access) {
    return AffineMap::get(nest.sizes.size(), 0, access.subscripts, b.ir.getContext());
  });
  SmallVector<utils::IteratorType> iterators(nest.rank, utils::IteratorType::parallel);
  iterators.resize(nest.sizes.size(), utils::IteratorType::reduction);
  auto generic =
      linalg::GenericOp::create(b.ir, b.loc, result.value.getType(), ValueRange(values).drop_back(),
                                result.value, maps, iterators);

  Block *block = &generic.getRegion().emplaceBlock();
  Builder::Inside inside(b, block);
  for (const Access &operand : operands)
    block->addArgument(b.typeOf(operand.tensor.type), b.loc);
  Point point;
  unsigned next = 0;
  for (const Access &input : nest.inputs) {
    Element type = input.tensor.type;
    point.inputs.push_back(isKnownScalar(input.tensor)
                               ? b.only(input.tensor)
                               : Scalar(b, block->getArgument(next++), type).to(widened(type)));
  }
  for (int64_t i = 0; i < nest.sizes.size(); ++i)
    point.indices.emplace_back(b, linalg::IndexOp::create(b.ir, b.loc, i), Element::Index);
  point.accumulator = Scalar(b, block->getArguments().back(), nest.type);
  linalg::YieldOp::create(b.ir, b.loc, b.scalar(nest.type, body(point)).value());
  result.value = generic.getResult(0);
  return result;
}

Tensor build(Builder &b, Nest nest, Body body, const Tensors &captured) {
  unifySizes(b, nest);
  Shape shape = nest.sizes.first(nest.rank);
  if (shape.contains(0))
    return isSmall(shape) ? b.fromElements(nest.type, shape, {}) : b.empty(nest.type, shape);
  bool isEmpty = nest.sizes.contains(0);
  if (!isEmpty && isSmall(nest.sizes) &&
      llvm::all_of(nest.inputs, [](const Access &input) { return input.tensor.isKnown(); }) &&
      llvm::all_of(captured, [](const Tensor &tensor) { return tensor.isKnown(); }))
    return evaluate(b, nest, body);
  Tensor result =
      nest.initial ? b.filled(nest.type, shape, *nest.initial) : b.empty(nest.type, shape);
  return isEmpty ? result : emit(b, nest, result, body);
}

} // namespace

AffineExpr loop(Builder &b, int64_t position) { return b.ir.getAffineDimExpr(position); }

Subscripts loops(Builder &b, const Integers &positions) {
  return positions.map([&](int64_t position) { return loop(b, position); });
}

Tensor generate(Builder &b, Element type, const Shape &shape, const List<Access> &inputs, Body body,
                const Tensors &captured) {
  return build(b, {type, shape, shape.size(), inputs, std::nullopt}, body, captured);
}

Tensor accumulate(Builder &b, const Scalar &initial, const Shape &shape, const Shape &reduced,
                  const List<Access> &inputs, Body body, const Tensors &captured) {
  return build(b, {initial.type(), shape + reduced, shape.size(), inputs, initial}, body, captured);
}

} // namespace mlc::importer
