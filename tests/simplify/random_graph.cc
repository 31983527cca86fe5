#include "tests/simplify/random_graph.h"

#include "tests/support/model.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <random>

namespace mlc::test {
namespace {

using llvm::formatv;
using std::string;
using Strings = std::vector<string>;

// `factor`, or that many times the dynamic size.
struct Dim {
  int64_t factor;
  bool isDynamic = false;
  bool operator==(const Dim &) const = default;
};
using Shape = std::vector<Dim>;

struct Value {
  string name;
  Shape shape;
};

struct Operand {
  Value value;
  Strings indices;
};

string typeOf(const Shape &shape) {
  string text = "tensor<";
  for (Dim dim : shape)
    text += (dim.isDynamic ? "?" : std::to_string(dim.factor)) + "x";
  return text + "f32>";
}

int64_t count(const Shape &shape) {
  int64_t product = 1;
  for (Dim dim : shape)
    product *= dim.factor;
  return product;
}

string loop(size_t number) { return "d" + std::to_string(number); }

Strings loops(size_t rank) {
  Strings names;
  while (names.size() < rank)
    names.push_back(loop(names.size()));
  return names;
}

string list(const Strings &items) { return llvm::join(items, ", "); }

template <typename T>
std::vector<T> without(std::vector<T> items, size_t position) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(position));
  return items;
}

template <typename T>
std::vector<T> with(std::vector<T> items, size_t position, T item) {
  items.insert(items.begin() + static_cast<ptrdiff_t>(position), item);
  return items;
}

class GraphWriter {
public:
  explicit GraphWriter(uint64_t seed) : random(seed) {}

  string write() {
    Shape shape(2 + below(3));
    for (Dim &dim : shape)
      dim = {std::array{1, 2, 3, 4, 6, 8, 12}[below(7)]};
    text = "%zero = arith.constant 0.0 : f32\n%half = arith.constant 0.5 : f32\n";
    if (below(2) != 0) {
      size_t axis = below(shape.size());
      shape[axis] = {1, true};
      text += formatv("%axis = arith.constant {0} : index\n%n = tensor.dim %x, %axis : {1}\n", axis,
                      typeOf(shape));
    }
    std::vector<Value> values{{"%x", shape}};
    for (size_t steps = 4 + below(12); values.size() < steps;) {
      const Value &source = below(5) != 0 ? values.back() : values[below(values.size())];
      if (std::optional<Value> next = step(source, values))
        values.push_back(*next);
    }
    Value last = values.back(), other = values[below(values.size())];
    return formatv("func.func @main(%x: {0}) -> ({1}, {2}) {{\n{3}return {4}, {5} : {1}, {2}\n}\n",
                   typeOf(shape), typeOf(last.shape), typeOf(other.shape), text, last.name,
                   other.name);
  }

private:
  size_t below(size_t limit) { return random() % limit; }
  int64_t upTo(int64_t most) { return 1 + static_cast<int64_t>(below(most)); }

  Value define(const string &operation, Shape shape = {}) {
    string name = "%v" + std::to_string(names++);
    text += name + " = " + operation + "\n";
    return {name, std::move(shape)};
  }

  string sizeOf(Dim dim) {
    if (!dim.isDynamic)
      return std::to_string(dim.factor);
    Value factor = define(formatv("arith.constant {0} : index", dim.factor));
    return define(formatv("arith.muli %n, {0} : index", factor.name)).name;
  }

  Strings sizesOf(const Shape &shape) {
    Strings sizes;
    for (Dim dim : shape)
      sizes.push_back(sizeOf(dim));
    return sizes;
  }

  Value empty(const Shape &shape) {
    Shape dynamic;
    llvm::copy_if(shape, std::back_inserter(dynamic), [](Dim dim) { return dim.isDynamic; });
    return define(formatv("tensor.empty({0}) : {1}", list(sizesOf(dynamic)), typeOf(shape)), shape);
  }

  Value fill(const Shape &shape) {
    return define(formatv("linalg.fill ins({0} : f32) outs({1} : {2}) -> {2}",
                          below(3) != 0 ? "%zero" : "%half", empty(shape).name, typeOf(shape)),
                  shape);
  }

  Value constant(const Shape &shape) {
    return define(
        formatv("arith.constant {0} : {1}", seededConstant(count(shape), random()), typeOf(shape)),
        shape);
  }

  // `body` defines %r from %a0, %a1 and so on, the last of them the output's element.
  Value generic(size_t loopCount, std::vector<Operand> operands, const string &body) {
    Strings maps, iterators, inputs, types, arguments;
    for (const Operand &operand : operands) {
      maps.push_back(
          formatv("affine_map<({0}) -> ({1})>", list(loops(loopCount)), list(operand.indices)));
      arguments.push_back(formatv("%a{0}: f32", inputs.size()));
      inputs.push_back(operand.value.name);
      types.push_back(typeOf(operand.value.shape));
    }
    for (const string &name : loops(loopCount))
      iterators.emplace_back(llvm::is_contained(operands.back().indices, name) ? R"("parallel")"
                                                                               : R"("reduction")");
    size_t last = inputs.size() - 1;
    return define(
        formatv("linalg.generic {{indexing_maps = [{0}], iterator_types = [{1}]} ins({2} : {3}) "
                "outs({4} : {5}) {{\n^bb0({6}):\n{7}\nlinalg.yield %r : f32\n} -> {5}",
                list(maps), list(iterators), list(without(inputs, last)),
                list(without(types, last)), inputs[last], types[last], list(arguments), body),
        operands.back().value.shape);
  }

  Value unary(const Value &x, const string &body) {
    Strings all = loops(x.shape.size());
    return generic(all.size(), {{x, all}, {empty(x.shape), all}}, body);
  }

  Value binary(const Value &x, const Operand &y) {
    Strings all = loops(x.shape.size());
    return generic(
        all.size(), {{x, all}, y, {empty(x.shape), all}},
        formatv("%r = arith.{0} %a0, %a1 : f32", std::array{"addf", "subf", "maximumf"}[below(3)]));
  }

  Value transpose(const Value &x) {
    auto order = llvm::to_vector(llvm::seq(x.shape.size()));
    llvm::shuffle(order.begin(), order.end(), random);
    Shape shape;
    for (size_t dim : order)
      shape.push_back(x.shape[dim]);
    return define(formatv("linalg.transpose ins({0} : {1}) outs({2} : {3}) permutation = [{4}]",
                          x.name, typeOf(x.shape), empty(shape).name, typeOf(shape),
                          llvm::iterator_range(order)),
                  shape);
  }

  Value broadcast(const Value &x, size_t axis) {
    Shape shape = with(x.shape, axis, Dim{upTo(3)});
    return define(formatv("linalg.broadcast ins({0} : {1}) outs({2} : {3}) dimensions = [{4}]",
                          x.name, typeOf(x.shape), empty(shape).name, typeOf(shape), axis),
                  shape);
  }

  // The groups of a reshape that joins `axis` and the next of `rank` dimensions.
  static string groups(size_t rank, size_t axis) {
    Strings parts;
    for (size_t dim = 0; dim < rank; ++dim)
      if (dim != axis + 1)
        parts.push_back(dim == axis ? formatv("[{0}, {1}]", dim, dim + 1).str()
                                    : formatv("[{0}]", dim).str());
    return list(parts);
  }

  Value collapse(const Value &x, size_t axis) {
    Shape shape = without(x.shape, axis + 1);
    shape[axis].factor *= x.shape[axis + 1].factor;
    shape[axis].isDynamic |= x.shape[axis + 1].isDynamic;
    return define(formatv("tensor.collapse_shape {0} [{1}] : {2} into {3}", x.name,
                          groups(x.shape.size(), axis), typeOf(x.shape), typeOf(shape)),
                  shape);
  }

  Value expand(const Value &x, size_t axis) {
    int64_t part = upTo(6);
    while (x.shape[axis].factor % part != 0)
      --part;
    Shape shape = x.shape;
    shape[axis].factor /= part;
    shape = with(shape, axis + below(2), Dim{part});
    return define(formatv("tensor.expand_shape {0} [{1}] output_shape [{2}] : {3} into {4}", x.name,
                          groups(shape.size(), axis), list(sizesOf(shape)), typeOf(x.shape),
                          typeOf(shape)),
                  shape);
  }

  Value pad(const Value &x, size_t axis) {
    Shape shape = x.shape;
    Strings low(shape.size(), "0"), high = low, arguments;
    int64_t before = upTo(3) - 1, after = upTo(2);
    low[axis] = std::to_string(before);
    high[axis] = std::to_string(after);
    shape[axis].factor += before + after;
    for (const string &name : loops(shape.size()))
      arguments.push_back("%" + name + ": index");
    return define(formatv("tensor.pad {0} low[{1}] high[{2}] {{\n^bb0({3}):\ntensor.yield %half : "
                          "f32\n} : {4} to {5}",
                          x.name, list(low), list(high), list(arguments), typeOf(x.shape),
                          typeOf(shape)),
                  shape);
  }

  // Takes a slice, and may put it into a new tensor of the old shape.
  Value slice(const Value &x, size_t axis) {
    Shape shape = x.shape;
    int64_t offset = upTo(shape[axis].factor) - 1, stride = upTo(2);
    shape[axis].factor = upTo((shape[axis].factor - offset + stride - 1) / stride);
    Strings offsets(shape.size(), "0"), strides(shape.size(), "1");
    offsets[axis] = std::to_string(offset);
    strides[axis] = std::to_string(stride);
    string box = formatv("[{0}] [{1}] [{2}]", list(offsets), list(sizesOf(shape)), list(strides));
    if (shape[axis].factor == 1 && shape.size() > 1 && below(2) != 0)
      shape = without(shape, axis);
    Value part = define(formatv("tensor.extract_slice {0}{1} : {2} to {3}", x.name, box,
                                typeOf(x.shape), typeOf(shape)),
                        shape);
    if (below(3) != 0)
      return part;
    return define(formatv("tensor.insert_slice {0} into {1}{2} : {3} into {4}", part.name,
                          fill(x.shape).name, box, typeOf(shape), typeOf(x.shape)),
                  x.shape);
  }

  Value concat(const Value &x, const Value &y, size_t axis) {
    Shape shape = x.shape;
    shape[axis].factor *= 2;
    return define(formatv("tensor.concat dim({0}) {1}, {2} : ({3}, {3}) -> {4}", axis, x.name,
                          y.name, typeOf(x.shape), typeOf(shape)),
                  shape);
  }

  // Reduces along `axis`, and may broadcast the result back.
  Value reduce(const Value &x, size_t axis) {
    Strings all = loops(x.shape.size());
    Operand out{{}, all};
    Shape shape = x.shape;
    shape[axis] = {1};
    out.indices[axis] = "0";
    if (shape.size() > 1 && below(2) != 0) {
      shape = without(shape, axis);
      out.indices = without(all, axis);
    }
    out.value = fill(shape);
    out.value =
        generic(all.size(), {{x, all}, out},
                formatv("%r = arith.{0} %a0, %a1 : f32", below(2) != 0 ? "addf" : "maximumf"));
    return below(2) != 0 ? out.value : binary(x, out);
  }

  // A product with weights that replaces `axis`, or a window along it, or both.
  Value contract(const Value &x, size_t axis, std::optional<size_t> window) {
    size_t rank = x.shape.size(), loopCount = rank;
    Operand input{x, loops(rank)}, weights{{}, {loop(axis)}};
    Shape shape = x.shape, weightShape{x.shape[axis]};
    if (window) {
      int64_t taps = upTo(std::min<int64_t>(3, shape[*window].factor)), stride = upTo(2);
      shape[*window].factor = (shape[*window].factor - taps) / stride + 1;
      input.indices[*window] += formatv(" * {0} + {1}", stride, loop(loopCount));
      weights.indices.push_back(loop(loopCount++));
      weightShape.push_back({taps});
    }
    if (!window || below(2) != 0) {
      size_t position = below(2);
      input.indices[axis] = loop(loopCount++);
      shape[axis] = {std::array{1, 4, 6, 12}[below(4)]};
      weightShape[0] = shape[axis];
      weights.indices = with(weights.indices, position, input.indices[axis]);
      weightShape = with(weightShape, position, x.shape[axis]);
    }
    weights.value = constant(weightShape);
    Value init = shape == x.shape && below(2) != 0 ? x : fill(shape);
    return generic(loopCount, {input, weights, {init, loops(rank)}},
                   "%p = arith.mulf %a0, %a1 : f32\n%r = arith.addf %p, %a2 : f32");
  }

  // Adds each element to the one at the other end of `axis`.
  Value gather(const Value &x, size_t axis) {
    string body;
    Strings indices;
    for (size_t dim = 0; dim < x.shape.size(); ++dim) {
      indices.push_back(formatv("%i{0}", dim));
      body += formatv("%i{0} = linalg.index {0} : index\n", dim);
    }
    indices[axis] = "%j";
    body += formatv("%last = arith.constant {0} : index\n%j = arith.subi %last, %i{1} : index\n"
                    "%e = tensor.extract {2}[{3}] : {4}\n%r = arith.addf %a0, %e : f32",
                    x.shape[axis].factor - 1, axis, x.name, list(indices), typeOf(x.shape));
    return unary(x, body);
  }

  std::optional<Value> step(const Value &x, const std::vector<Value> &values) {
    size_t rank = x.shape.size(), axis = below(rank), second = below(rank);
    bool isStatic = !x.shape[axis].isDynamic, mayGrow = count(x.shape) < 600 && rank < 6;
    const Value &twin = *llvm::find_if(values, [&](const Value &v) { return v.shape == x.shape; });
    auto when = [](bool isPossible, auto make) {
      return isPossible ? std::optional(make()) : std::nullopt;
    };
    switch (below(18)) {
    case 0:
      return unary(x,
                   below(2) != 0 ? "%r = math.tanh %a0 : f32" : "%r = arith.mulf %a0, %half : f32");
    case 1:
      return unary(
          x, formatv("%i = linalg.index {0} : index\n%w = arith.index_cast %i : index to i64\n"
                     "%f = arith.sitofp %w : i64 to f32\n%s = math.sin %f : f32\n"
                     "%r = arith.addf %a0, %s : f32",
                     axis));
    case 2:
      return binary(x, {twin, loops(rank)});
    case 3:
      return when(isStatic, [&] { return binary(x, {constant({x.shape[axis]}), {loop(axis)}}); });
    case 4:
    case 5:
      return transpose(x);
    case 6:
      return when(mayGrow, [&] { return broadcast(x, axis); });
    case 7:
    case 8:
      return when(axis + 1 < rank, [&] { return collapse(x, axis); });
    case 9:
    case 10:
      return when(rank < 6, [&] { return expand(x, axis); });
    case 11:
      return when(isStatic && mayGrow, [&] { return pad(x, axis); });
    case 12:
      return when(isStatic, [&] { return slice(x, axis); });
    case 13:
      return when(mayGrow, [&] { return concat(x, twin, axis); });
    case 14:
      return reduce(x, axis);
    case 15:
      return when(isStatic, [&] { return gather(x, axis); });
    default:
      bool hasWindow = second != axis && !x.shape[second].isDynamic;
      return when(isStatic && count(x.shape) < 2000, [&] {
        return contract(x, axis, hasWindow ? std::optional(second) : std::nullopt);
      });
    }
  }

  std::mt19937_64 random;
  string text;
  int names = 0;
};

} // namespace

string writeRandomGraph(uint64_t seed) { return GraphWriter(seed).write(); }

} // namespace mlc::test
