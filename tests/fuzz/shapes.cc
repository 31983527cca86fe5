#include "tests/fuzz/steps.h"

namespace mlc::fuzz {

Value Generator::transposed(const Value &x, const std::string &letters) {
  Value result{"", shapeOf(x, letters)};
  std::string order = joinMapped(letters, [](char letter) { return std::to_string(letter - 'a'); });
  result.name = p.emit("$ = linalg.transpose ins(" + x.name + " : " + x.type() + ") outs(" +
                       p.empty(result.shape).name + " : " + result.type() + ") permutation = [" +
                       order + "]");
  return result;
}

std::string Generator::grouping(int64_t rank, int64_t first) {
  std::string text = "[[0";
  for (int64_t dim = 1; dim < rank; ++dim)
    text += (dim == first + 1 ? ", " : "], [") + std::to_string(dim);
  return text + "]]";
}

Value Generator::collapsed(const Value &x, int64_t dim) {
  Value result = x;
  result.shape[dim] =
      p.compute("muli", x.shape[dim], x.shape[dim + 1], x.shape[dim].size * x.shape[dim + 1].size);
  result.shape.erase(result.shape.begin() + dim + 1);
  result.name = p.emit("$ = tensor.collapse_shape " + x.name + " " + grouping(x.rank(), dim) +
                       " : " + x.type() + " into " + result.type());
  return result;
}

Value Generator::expanded(const Value &x, int64_t dim, int64_t inner) {
  Value result = x;
  result.shape[dim] = p.compute("divui", x.shape[dim], inner, x.shape[dim].size / inner);
  result.shape.insert(result.shape.begin() + dim + 1, inner);
  result.name = p.emit("$ = tensor.expand_shape " + x.name + " " + grouping(result.rank(), dim) +
                       " output_shape [" + joinDims(result.shape) + "] : " + x.type() + " into " +
                       result.type());
  return result;
}

Value Generator::reshape() {
  Value x = pick();
  if (chance(3))
    return transposed(x, shuffled(lettersOf(x)));
  if (x.rank() == maxRank || (x.rank() > 1 && chance(2)))
    return collapsed(x, choose(x.rank() - 1));
  int64_t dim = choose(x.rank()), inner = 1 + choose(32);
  while (x.shape[dim].size % inner != 0)
    --inner;
  return expanded(x, dim, inner);
}

Value Generator::padded(const Value &x, const std::vector<int64_t> &low,
                        const std::vector<int64_t> &high, double value) {
  Value result = x;
  for (auto [dim, before, after] : llvm::zip(result.shape, low, high))
    dim = before + after == 0 ? dim : add(dim, before + after);
  std::string indices =
      joinMapped(lettersOf(x), [](char c) { return std::string("%") + c + ": index"; });
  result.name = p.emit("$ = tensor.pad " + x.name + " low[" + joinNumbers(low) + "] high[" +
                       joinNumbers(high) + "] {\n  ^bb0(" + indices + "):\n    tensor.yield " +
                       p.number(value) + " : f32\n  } : " + x.type() + " to " + result.type());
  return result;
}

Value Generator::slice() {
  Value x = pick();
  if (llvm::is_contained(x.shape, Dim(0)))
    return activate(x);
  Value part = x;
  std::vector<int64_t> offsets(x.rank()), strides(x.rank(), 1);
  for (auto [dim, offset, stride] : llvm::zip(part.shape, offsets, strides)) {
    if (dim.size < 2 || !chance(2))
      continue;
    offset = choose(dim.size / 2 + 1);
    stride = oneOf({1, 1, 1, 2, 3});
    int64_t most = (dim.size - offset + stride - 1) / stride;
    dim = stride == 1 && chance(2) ? add(dim, -offset) : most - choose(most);
  }
  std::string box = "[" + joinNumbers(offsets) + "] [" + joinDims(part.shape) + "] [" +
                    joinNumbers(strides) + "] : ";
  part.name = p.emit("$ = tensor.extract_slice " + x.name + box + x.type() + " to " + part.type());
  if (!chance(3))
    return part;
  part = activate(part);
  return {p.emit("$ = tensor.insert_slice " + part.name + " into " + x.name + box + part.type() +
                 " into " + x.type()),
          x.shape};
}

Value Generator::concat() {
  Value x = pick();
  int64_t axis = choose(x.rank());
  if (chance(3)) {
    std::vector<int64_t> low(x.rank()), high(x.rank());
    low[axis] = choose(4);
    high[choose(x.rank())] = choose(4);
    return padded(x, low, high, oneOf({0.0, 1.5}));
  }
  Shape shape = x.shape;
  if (chance(2))
    shape[axis] = size(shape[axis].size + 8);
  Value other = chance(2) ? activate(operandOf(shape)) : operandOf(shape);
  if (chance(2))
    std::swap(x, other);
  Value result = x;
  result.shape[axis] = add(x.shape[axis], other.shape[axis]);
  result.name =
      p.emit("$ = tensor.concat dim(" + std::to_string(axis) + ") " + x.name + ", " + other.name +
             " : (" + x.type() + ", " + other.type() + ") -> " + result.type());
  return result;
}

Value Generator::gather() {
  Value x = pick();
  int64_t axis = choose(x.rank());
  if (x.shape[axis].size == 0)
    return activate(x);
  Shape shape = x.shape;
  shape[axis] = size(x.shape[axis].size + 8);
  std::string body, at;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    std::string name = "%i" + std::to_string(dim);
    body += name + " = linalg.index " + std::to_string(dim) + " : index  ";
    at += (dim == 0 ? "" : ", ") + (dim == axis ? "%j" : name);
  }
  body += "%m = arith." + oneOf<std::string>({"muli", "divui", "addi"}) + " %i" +
          std::to_string(axis) + ", " + p.index(1 + choose(5)) + " : index  %j = arith.remui %m, " +
          p.index(x.shape[axis]) + " : index  %r = tensor.extract " + x.name + "[" + at +
          "] : " + x.type();
  return p.generic({}, {p.empty(shape), lettersOf(x)}, body);
}

} // namespace mlc::fuzz
