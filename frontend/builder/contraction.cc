#include "frontend/builder/contraction.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"

namespace mlc::importer {

Element accumulatorOf(Element type) {
  return !isFloat(type) && bitsOf(type) < 32 ? Element::I32 : widened(type);
}

Scalar multiplyAdd(const Point &point) {
  Element type = point.accumulator.type();
  Scalar term = point[0].to(type);
  for (const Scalar &factor : point.inputs.from(1))
    term = term * factor.to(type);
  return point.accumulator + term;
}

Tensor contract(Builder &b, const List<Labelled> &operands, const Integers &result) {
  Integers order = result;
  std::map<int64_t, Dim> sizes;
  for (const auto &[tensor, labels] : operands) {
    expectRank(tensor, labels.size(), "an input");
    for (int64_t i = 0; i < labels.size(); ++i) {
      Dim &size = sizes.try_emplace(labels[i], tensor.shape[i]).first->second;
      if (labels[i] < 0 && equal(size, tensor.shape[i]) == 0)
        mismatch("the shapes " + describe(operands[0].tensor.shape) + " and " +
                 describe(tensor.shape) + " cannot be multiplied");
      size =
          labels[i] < 0 ? b.unify(size, tensor.shape[i]) : broadcastSizes(b, size, tensor.shape[i]);
      if (!order.contains(labels[i]))
        order.push_back(labels[i]);
    }
  }
  auto sizesOf = [&](const Integers &labels) {
    return labels.map([&](int64_t label) { return b.resolve(sizes[label]); });
  };
  // A broadcast axis is dropped, since only plain loops make a contraction to linalg.
  List<Access> inputs = operands.map([&](const Labelled &operand) {
    Shape wanted = sizesOf(operand.labels);
    Tensor tensor = stretch(b, operand.tensor, wanted);
    Integers kept;
    llvm::copy_if(iota(0, tensor.rank()), std::back_inserter(kept),
                  [&](int64_t i) { return tensor.shape[i] != 1 || wanted[i] == 1; });
    return along(
        b, reshape(b, tensor, tensor.shape.pick(kept)),
        operand.labels.pick(kept).map([&](int64_t label) { return order.indexOf(label); }));
  });
  Element type = accumulatorOf(operands[0].tensor.type);
  if (order.size() > result.size())
    return accumulate(b, b.scalar(type, 0), sizesOf(result), sizesOf(order.from(result.size())),
                      inputs, multiplyAdd);
  return generate(b, type, sizesOf(result), inputs, [&](const Point &p) {
    return p.inputs.size() == 1 ? p[0] : p[0].to(type) * p[1].to(type);
  });
}

Tensor matmul(Builder &b, const Tensor &left, const Tensor &right) {
  if (left.rank() == 0 || right.rank() == 0)
    mismatch("a scalar cannot be multiplied as a matrix");
  constexpr int64_t kRow = -1;
  constexpr int64_t kColumn = -2;
  constexpr int64_t kDepth = -3;
  int64_t batch = std::max<int64_t>(std::max(left.rank(), right.rank()) - 2, 0);
  auto labelled = [&](const Tensor &tensor, const Integers &matrix) -> Labelled {
    if (tensor.rank() == 1)
      return {tensor, {kDepth}};
    return {tensor, iota(batch + 2 - tensor.rank(), batch) + matrix};
  };
  Integers result = iota(0, batch);
  if (left.rank() > 1)
    result.push_back(kRow);
  if (right.rank() > 1)
    result.push_back(kColumn);
  return contract(b, {labelled(left, {kRow, kDepth}), labelled(right, {kDepth, kColumn})}, result);
}

} // namespace mlc::importer
