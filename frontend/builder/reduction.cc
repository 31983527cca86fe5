#include "frontend/builder/reduction.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"

namespace mlc::importer {

Reduction::Reduction(Builder &b, const Shape &shape, Integers reduced)
    : b(b), shape(shape), axes(std::move(reduced)) {
  llvm::sort(axes);
  llvm::copy_if(iota(0, shape.size()), std::back_inserter(kept),
                [&](int64_t axis) { return !axes.contains(axis); });
}

Tensor Reduction::reduce(const Scalar &initial, const Tensor &full, const Tensors &partial,
                         Body body) const {
  Integers order = kept + axes;
  List<Access> inputs{
      along(b, full, iota(0, shape.size()).map([&](int64_t axis) { return order.indexOf(axis); }))};
  for (const Tensor &tensor : partial)
    inputs.push_back(whole(b, tensor));
  return accumulate(b, initial, shape.pick(kept), shape.pick(axes), inputs, body);
}

Tensor Reduction::sum(const Tensor &full) const {
  return reduce(b.scalar(widened(full.type), 0), full, {},
                [](const Point &p) { return p.accumulator + p[0]; });
}

Tensor Reduction::mean(const Tensor &full) const {
  Tensor total = sum(full);
  Scalar divisor = b.scalar(total.type, isFloat(total.type) ? count() : max(count(), 1));
  return elementwise(b, total.type, {total}, [&](const Point &p) { return p[0] / divisor; });
}

Tensor Reduction::extreme(const Tensor &full, bool largest) const {
  return reduce(largest ? lowest(b, full.type) : highest(b, full.type), full, {},
                [&](const Point &p) {
                  return largest ? max(p.accumulator, p[0]) : min(p.accumulator, p[0]);
                });
}

// Two plain reductions vectorise, where one that carries a value and its position does not.
Tensor Reduction::positionOfExtreme(const Tensor &full, bool largest, bool last) const {
  Scalar none = last ? lowest(b, Element::I64) : highest(b, Element::I64);
  return reduce(none, full, {extreme(full, largest)}, [&](const Point &p) {
    Scalar position = select((p[0] == p[1]) | isNan(p[0]), p.indices.back().to(Element::I64), none);
    return last ? max(p.accumulator, position) : min(p.accumulator, position);
  });
}

Tensor Reduction::keepDims(const Tensor &result) const { return unsqueeze(b, result, axes); }

Scalar lowest(Builder &b, Element type) {
  if (isFloat(type))
    return b.scalar(widened(type), -std::numeric_limits<double>::infinity());
  return b.scalar(type, isUnsigned(type) ? 0 : llvm::minIntN(bitsOf(type)));
}

Scalar highest(Builder &b, Element type) {
  if (isFloat(type))
    return b.scalar(widened(type), std::numeric_limits<double>::infinity());
  return b.scalar(type, llvm::maxUIntN(bitsOf(type) - (isUnsigned(type) ? 0 : 1)));
}

} // namespace mlc::importer
