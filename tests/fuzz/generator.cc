// Every step keeps its values near 1 and is continuous in them, so one tolerance serves them all.
#include "tests/fuzz/generator.h"

#include "tests/fuzz/program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <set>

namespace mlc::fuzz {
namespace {

// 1, primes, and either side of each vector and tile size.
constexpr std::array sizes = {2,  1,  3,  4,  5,  6,  7,  8,  9,  12, 13, 15,  16,  17,  24,  25,
                              31, 32, 33, 47, 48, 49, 63, 64, 65, 96, 97, 127, 128, 129, 256, 259};
constexpr int64_t maxElements = 40000, maxWork = 12000000, maxRank = 5;

const std::string multiplyAdd = "%p = arith.mulf %a, %b : f32  %r = arith.addf %out, %p : f32";
const std::string copy = "%r = arith.addf %a, %a : f32";

double scaleFor(int64_t terms) { return 1.7 / std::sqrt(static_cast<double>(terms + 1)); }

std::string binary(const std::string &operation, const std::string &a = "%a",
                   const std::string &b = "%b") {
  return "%r = arith." + operation + " " + a + ", " + b + " : f32";
}

class Generator {
public:
  Case run(Recipe &recipe) {
    for (std::vector<uint32_t> &step : recipe) {
      choices = std::exchange(step, {});
      made = &step;
      Value result = (this->*steps[choose(steps.size())])();
      pool.push_back(result);
      if (chance(8))
        returned.insert(result.name);
    }
    std::vector<Value> results = pool;
    std::erase_if(results, [&](const Value &value) {
      return used.contains(value.name) && !returned.contains(value.name) &&
             &value != &results.back();
    });
    return {p.finish(results), p.getInputs()};
  }

private:
  int64_t choose(size_t count) {
    uint32_t choice = made->size() < choices.size() ? choices[made->size()] % count : 0;
    made->push_back(choice);
    return choice;
  }
  bool chance(size_t oneIn) { return choose(oneIn) == static_cast<int64_t>(oneIn) - 1; }
  template <typename T>
  T oneOf(std::initializer_list<T> options) {
    return options.begin()[choose(options.size())];
  }

  int64_t size(int64_t most) {
    return sizes[choose(
        std::max<size_t>(llvm::count_if(sizes, [&](int s) { return s <= most; }), 2))];
  }
  // The size of a new dimension that multiplies `others` elements, each of which takes `work`.
  int64_t sizeBeside(int64_t others, int64_t work = 1) {
    return size(std::min(maxElements, maxWork / (work + 1)) / (others + 1));
  }

  Value freshInput(const std::vector<int64_t> &most, bool mayBeEmpty = true) {
    Shape shape(most.size());
    for (size_t dim = shape.size(); dim-- > 0;) {
      shape[dim].size = size(std::min(most[dim], maxElements / (countElements(shape) + 1)));
      if (chance(5))
        shape[dim].value = "?";
      if (mayBeEmpty && chance(shape[dim].isDynamic() ? 12 : 100))
        shape[dim].size = 0;
    }
    return p.input(shape);
  }

  // Mostly the latest value, which makes chains; else an earlier one, which makes diamonds.
  std::optional<Value> pickWhere(llvm::function_ref<bool(const Value &)> fits) {
    std::vector<Value> fitting;
    llvm::copy_if(llvm::reverse(pool), std::back_inserter(fitting), fits);
    if (fitting.empty())
      return std::nullopt;
    Value picked = fitting[chance(3) ? choose(fitting.size()) : 0];
    used.insert(picked.name);
    return picked;
  }

  Value pick(int64_t leastRank = 1, int64_t mostRank = maxRank) {
    std::optional<Value> picked = pickWhere([&](const Value &value) {
      return value.rank() >= leastRank && value.rank() <= mostRank &&
             countElements(value.shape) <= 2 * maxElements;
    });
    if (picked)
      return *picked;
    int64_t rank = std::clamp<int64_t>(oneOf({2, 3, 1, 4, 2, 3}), leastRank, mostRank);
    std::vector<int64_t> most(rank, rank > 3 ? 17 : 259);
    most.back() = 259;
    return freshInput(most);
  }

  Value operandOf(const Shape &shape, double scale = 1) {
    if (scale == 1 && !chance(3))
      if (auto same = pickWhere([&](const Value &value) { return value.shape == shape; }))
        return *same;
    if (chance(4))
      return p.input(shape, scale);
    return p.weight(shape, scale, scale == 1 ? 0 : oneOf({0.0, 0.0, 0.0, 0.6, 0.9, 0.98}));
  }

  std::string shuffled(std::string letters) {
    for (size_t i = 1; i < letters.size(); ++i)
      std::swap(letters[i], letters[i - choose(i + 1)]);
    return letters;
  }

  Shape shapeOf(const Value &value, const std::string &letters) {
    Shape shape;
    for (char letter : letters)
      shape.push_back(value.shape[letter - 'a']);
    return shape;
  }

  Value activate(const Value &x) {
    std::string half = p.number(0.5), zero = p.number(0);
    std::string body = oneOf<std::string>({
        binary("maximumf", "%a", zero),
        "%r = math.tanh %a : f32",
        "%e = math.erf %a : f32  %h = arith.addf %e, " + half + " : f32  " +
            binary("mulf", "%a", "%h"),
        "%n = arith.negf %a : f32  %e = math.exp %n : f32  %d = arith.addf %e, " + half +
            " : f32  " + binary("divf", half, "%d"),
        "%c = arith.cmpf ogt, %a, " + zero + " : f32  %s = arith.mulf %a, " + half +
            " : f32  %r = arith.select %c, %a, %s : f32",
        "%w = arith.extf %a: f32 to f64 %s = math.absf %w: f64 %r = arith.truncf %s: f64 to f32",
        "%r = math.sin %a : f32",
        x.rank() == 0
            ? copy
            : "%i = linalg.index " + std::to_string(choose(std::max<int64_t>(x.rank(), 1))) +
                  " : index  %j = arith.index_cast %i : index to i32  "
                  "%f = arith.sitofp %j : i32 to f32  %s = math.cos %f : f32  " +
                  binary("addf", "%a", "%s"),
    });
    return p.generic({{x, lettersOf(x)}}, lettersOf(x), body);
  }

  // With an operand that may be broadcast or transposed, or is an earlier value.
  Value combine(const Value &x) {
    std::string all = lettersOf(x), letters = all;
    if (chance(2))
      std::erase_if(letters, [&](char) { return !chance(2); });
    if (chance(5))
      letters = shuffled(letters);
    Value other = operandOf(shapeOf(x, letters));
    std::string body = binary(oneOf({"addf", "mulf", "subf", "maximumf", "minimumf"}));
    if (letters == all && chance(6))
      return p.generic({{other, all}}, {x, all}, binary("addf", "%out", "%a"));
    return p.generic({{x, all}, {other, letters}}, chance(8) ? shuffled(all) : all, body);
  }

  Value elementwise() { return chance(2) ? combine(pick(0)) : activate(pick(0)); }

  Value withEpilogue(Value x) {
    if (chance(2))
      x = combine(x);
    return chance(2) ? activate(x) : x;
  }

  Value initial(const Shape &shape) { return chance(5) ? operandOf(shape) : p.filled(shape, 0); }

  Value linear(const Value &x, const Dim &columns) {
    std::string letters = lettersOf(x), result = letters;
    letters.back() = 'k';
    result.back() = 'n';
    Shape shape = x.shape;
    Dim depth = std::exchange(shape.back(), columns);
    if (chance(3))
      return p.generic({{x, letters}, {operandOf({columns, depth}, scaleFor(depth.size)), "nk"}},
                       {initial(shape), result}, multiplyAdd);
    Value weight = operandOf({depth, columns}, scaleFor(depth.size));
    if (x.rank() == 2)
      return p.named("matmul", {x, weight}, initial(shape));
    return p.generic({{x, letters}, {weight, "kn"}}, {initial(shape), result}, multiplyAdd);
  }

  Value matmul() {
    Value x = pick();
    int64_t depth = x.shape.back().size;
    return withEpilogue(
        linear(x, sizeBeside(std::max(countElements(x.shape) / (depth + 1), depth), depth)));
  }

  // In another element type. Rounding is not continuous, so what is rounded is a fresh input.
  Value typedMatmul() {
    std::string element = oneOf({"i8", "f64", "i16", "i32", "f16", "bf16", "i64"});
    bool isInteger = element.front() == 'i';
    std::string sum = element == "i64" || element == "f64" ? element : isInteger ? "i32" : "f32";
    std::string conversion = isInteger ? "fptosi" : element == "f64" ? "extf" : "truncf";
    Dim depth = size(259), columns = size(129);
    Value x = p.input({Dim(size(65), chance(4) ? "?" : ""), depth}, 127);
    Value weight = chance(3) ? p.input({depth, columns}, 127) : p.weight({depth, columns}, 127);
    Value zeros = p.filled({x.shape[0], columns}, 0);
    if (sum != "f32")
      zeros = p.cast(zeros, conversion, sum);
    Value y = p.named("matmul",
                      {p.cast(x, conversion, element), p.cast(weight, conversion, element)}, zeros);
    if (sum != "f32")
      y = p.cast(y, isInteger ? "sitofp" : "truncf", "f32");
    return withEpilogue(p.generic(
        {{y, "ab"}}, "ab", binary("mulf", "%a", p.number(scaleFor(depth.size) / (127 * 127)))));
  }

  // Each dimension is kept, shared with the other factor, or summed over.
  Value contraction() {
    Value x = pick(1, 4);
    std::string other, result;
    int64_t depth = 1;
    for (char letter : lettersOf(x)) {
      int64_t role = choose(3);
      other += role == 0 ? "" : std::string(1, letter);
      result += role == 1 ? "" : std::string(1, letter);
      depth *= role == 1 ? x.shape[letter - 'a'].size : 1;
    }
    Value space = x;
    int64_t most = std::max(countElements(shapeOf(x, other)), countElements(shapeOf(x, result)));
    if (!chance(4)) {
      space.shape.emplace_back(sizeBeside(most, depth));
      other += lettersOf(space).back();
      result += lettersOf(space).back();
    }
    other = shuffled(other);
    result = shuffled(result);
    return withEpilogue(
        p.generic({{x, lettersOf(x)}, {operandOf(shapeOf(space, other), scaleFor(depth)), other}},
                  {initial(shapeOf(space, result)), result}, multiplyAdd));
  }

  Dim add(const Dim &a, const Dim &b) { return p.compute("addi", a, b, a.size + b.size); }

  Value padded(const Value &x, const std::vector<int64_t> &low, const std::vector<int64_t> &high,
               double value) {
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

  enum class Window : uint8_t { Convolution, Depthwise, Max, Sum };

  Value window(Value x, Window kind, int64_t height, int64_t width, int64_t stride,
               int64_t channels) {
    int64_t dilation = chance(6) ? 2 : 1, h = channelsFirst ? 2 : 1, c = channelsFirst ? 1 : 3;
    bool same = !chance(4);
    std::vector<int64_t> low(4), high(4);
    Shape shape = x.shape;
    for (auto [dim, taps] : {std::pair(h, height), {h + 1, width}}) {
      int64_t reach = (taps - 1) * dilation;
      low[dim] = same ? reach / 2 : choose(reach + 1);
      high[dim] = same ? reach - reach / 2 : choose(reach + 1);
      high[dim] += std::max<int64_t>(reach + 1 - shape[dim].size - low[dim] - high[dim], 0);
      if (Dim span = add(shape[dim], low[dim] + high[dim] - reach - 1);
          stride != 1 || span.size + 1 != shape[dim].size)
        shape[dim] = add(p.compute("divui", span, stride, span.size / stride), 1);
    }
    if (low != std::vector<int64_t>(4) || high != low)
      x = padded(x, low, high, kind == Window::Max ? -100 : oneOf({0.0, 0.0, 0.0, 0.5}));
    std::string layout = channelsFirst ? "nchw" : "nhwc";
    std::string attributes = " {strides = dense<" + std::to_string(stride) +
                             "> : tensor<2xi64>, dilations = dense<" + std::to_string(dilation) +
                             "> : tensor<2xi64>}";
    if (kind == Window::Max || kind == Window::Sum)
      return p.named("pooling_" + layout + (kind == Window::Max ? "_max" : "_sum") + attributes,
                     {x, p.empty({height, width})},
                     p.filled(shape, kind == Window::Max ? -100 : 0));
    Dim depth = shape[c];
    if (kind == Window::Depthwise) {
      Shape filter = channelsFirst ? Shape{depth, height, width} : Shape{height, width, depth};
      return p.named("depthwise_conv_2d_" + layout + (channelsFirst ? "_chw" : "_hwc") + attributes,
                     {x, operandOf(filter, scaleFor(height * width))}, initial(shape));
    }
    shape[c] = channels;
    Shape filter = channelsFirst ? Shape{channels, depth, height, width}
                                 : Shape{height, width, depth, channels};
    return p.named("conv_2d_" + layout + (channelsFirst ? "_fchw" : "_hwcf") + attributes,
                   {x, operandOf(filter, scaleFor(depth.size * height * width))}, initial(shape));
  }

  Value pickImage() {
    if (auto image = pickWhere([](const Value &value) {
          return value.rank() == 4 && countElements(value.shape) <= 2 * maxElements;
        }))
      return *image;
    channelsFirst = chance(2);
    return channelsFirst ? freshInput({3, 129, 33, 33}, false)
                         : freshInput({3, 33, 33, 129}, false);
  }

  int64_t channelsFor(const Value &x, int64_t taps) {
    int64_t depth = x.shape[channelsFirst ? 1 : 3].size;
    return sizeBeside(std::max(countElements(x.shape) / (depth + 1), depth * taps / 4),
                      depth * taps);
  }

  Value convolution() {
    Value x = pickImage();
    int64_t height = oneOf({3, 1, 3, 2, 5, 7}), width = chance(5) ? oneOf({1, 3, 4}) : height;
    Window kind = oneOf({Window::Convolution, Window::Convolution, Window::Depthwise, Window::Max,
                         Window::Convolution, Window::Sum});
    int64_t stride = oneOf({1, 1, 2, 1, 3});
    return withEpilogue(window(x, kind, height, width, stride, channelsFor(x, height * width)));
  }

  Value invertedResidual() {
    Value x = pickImage();
    Value y = withEpilogue(window(x, Window::Convolution, 1, 1, 1, channelsFor(x, 1)));
    int64_t taps = oneOf({3, 5});
    y = withEpilogue(window(y, Window::Depthwise, taps, taps, oneOf({1, 2}), 0));
    y = window(y, Window::Convolution, 1, 1, 1,
               std::min<int64_t>(x.shape[channelsFirst ? 1 : 3].size, 64));
    return y.shape == x.shape ? p.named("add", {x, y}, p.empty(x.shape)) : y;
  }

  Value softmax(const Value &x, int64_t axis) {
    std::string all = lettersOf(x), rest = all;
    rest.erase(axis, 1);
    if (chance(3))
      return {p.emit("$ = linalg.softmax dimension(" + std::to_string(axis) + ") ins(" + x.name +
                     " : " + x.type() + ") outs(" + p.empty(x.shape).name + " : " + x.type() +
                     ") -> " + x.type()),
              x.shape};
    Value most = p.generic({{x, all}}, rest, binary("maximumf", "%out", "%a"), -1e30);
    Value powers = p.generic({{x, all}, {most, rest}}, all,
                             "%d = arith.subf %a, %b : f32  %r = math.exp %d : f32");
    Value sum = p.generic({{powers, all}}, rest, binary("addf", "%out", "%a"));
    return p.generic({{powers, all}, {sum, rest}}, all, binary("divf"));
  }

  Value mean(const Value &x, const std::string &kept) {
    double terms = 1;
    for (char letter : lettersOf(x))
      if (!llvm::is_contained(kept, letter))
        terms *= static_cast<double>(std::max<int64_t>(x.shape[letter - 'a'].size, 1));
    Value sum = p.generic({{x, lettersOf(x)}}, kept, binary("addf", "%out", "%a"));
    return p.generic({{sum, kept}}, kept, binary("divf", "%a", p.number(terms)));
  }

  Value norm() {
    Value x = pick();
    int64_t axis = x.rank() - 1 - (chance(3) ? choose(x.rank()) : 0);
    if (chance(2))
      return softmax(x, axis);
    std::string all = lettersOf(x), rest = all;
    rest.erase(axis, chance(4) ? maxRank : 1);
    if (!chance(3))
      x = p.generic({{x, all}, {mean(x, rest), rest}}, all, binary("subf"));
    Value variance = mean(p.generic({{x, all}}, all, binary("mulf", "%a", "%a")), rest);
    return withEpilogue(p.generic({{x, all}, {variance, rest}}, all,
                                  "%v = arith.addf %b, " + p.number(0.05) +
                                      " : f32  %s = math.rsqrt %v : f32  " +
                                      binary("mulf", "%a", "%s")));
  }

  Value reduction() {
    Value x = pick();
    std::string kept = lettersOf(x);
    kept.erase(kept.size() - 1 - choose(kept.size()), 1);
    std::erase_if(kept, [&](char) { return chance(4); });
    if (chance(2))
      return withEpilogue(mean(x, chance(4) ? shuffled(kept) : kept));
    return p.generic({{x, lettersOf(x)}}, kept,
                     binary(oneOf({"maximumf", "minimumf", "maxnumf"}), "%out", "%a"), 0.25);
  }

  Value transposed(const Value &x, const std::string &letters) {
    Value result{"", shapeOf(x, letters)};
    std::string order =
        joinMapped(letters, [](char letter) { return std::to_string(letter - 'a'); });
    result.name = p.emit("$ = linalg.transpose ins(" + x.name + " : " + x.type() + ") outs(" +
                         p.empty(result.shape).name + " : " + result.type() + ") permutation = [" +
                         order + "]");
    return result;
  }

  // Dimensions `first` and `first + 1` of the longer shape form one group.
  static std::string grouping(int64_t rank, int64_t first) {
    std::string text = "[[0";
    for (int64_t dim = 1; dim < rank; ++dim)
      text += (dim == first + 1 ? ", " : "], [") + std::to_string(dim);
    return text + "]]";
  }

  Value collapsed(const Value &x, int64_t dim) {
    Value result = x;
    result.shape[dim] = p.compute("muli", x.shape[dim], x.shape[dim + 1],
                                  x.shape[dim].size * x.shape[dim + 1].size);
    result.shape.erase(result.shape.begin() + dim + 1);
    result.name = p.emit("$ = tensor.collapse_shape " + x.name + " " + grouping(x.rank(), dim) +
                         " : " + x.type() + " into " + result.type());
    return result;
  }

  Value expanded(const Value &x, int64_t dim, int64_t inner) {
    Value result = x;
    result.shape[dim] = p.compute("divui", x.shape[dim], inner, x.shape[dim].size / inner);
    result.shape.insert(result.shape.begin() + dim + 1, inner);
    result.name = p.emit("$ = tensor.expand_shape " + x.name + " " + grouping(result.rank(), dim) +
                         " output_shape [" + joinDims(result.shape) + "] : " + x.type() + " into " +
                         result.type());
    return result;
  }

  Value attention() {
    std::optional<Value> picked = pickWhere([](const Value &value) {
      return value.rank() == 3 &&
             value.shape[0].size * value.shape[1].size * value.shape[1].size < 20000 &&
             value.shape[0].size * value.shape[1].size < 400 && value.shape[2].size < 300;
    });
    Value x = picked ? *picked : freshInput({3, 97, 65});
    int64_t heads = oneOf({2, 1, 3, 4}), width = size(33);
    auto project = [&](const Value &from) {
      Value heading = expanded(linear(from, heads * width), 2, width);
      return transposed(heading, "acbd");
    };
    Value memory =
        chance(4) ? p.input({x.shape[0], Dim(size(65), chance(2) ? "?" : ""), x.shape[2]}) : x;
    Value query = project(x), key = project(memory), value = project(memory);
    Value scores = p.generic({{query, "bhqd"}, {key, "bhkd"}}, "bhqk", multiplyAdd);
    scores = p.generic({{scores, "abcd"}}, "abcd", binary("mulf", "%a", p.number(scaleFor(width))));
    if (chance(2)) {
      std::string letters = oneOf({"ad", "cd", "acd"});
      scores = p.generic({{scores, "abcd"}, {p.input(shapeOf(scores, letters), 3, 0.5), letters}},
                         "abcd", binary("addf"));
    }
    Value mixed = p.generic({{softmax(scores, 3), "bhqk"}, {value, "bhkd"}}, "bhqd", multiplyAdd);
    return withEpilogue(linear(collapsed(transposed(mixed, "acbd"), 2), x.shape[2]));
  }

  Value reshape() {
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

  Value slice() {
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
    part.name =
        p.emit("$ = tensor.extract_slice " + x.name + box + x.type() + " to " + part.type());
    if (!chance(3))
      return part;
    part = activate(part);
    return {p.emit("$ = tensor.insert_slice " + part.name + " into " + x.name + box + part.type() +
                   " into " + x.type()),
            x.shape};
  }

  Value concat() {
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

  // Reads one axis at scattered places, as an embedding or a resize does.
  Value gather() {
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
            std::to_string(axis) + ", " + p.index(1 + choose(5)) +
            " : index  %j = arith.remui %m, " + p.index(x.shape[axis]) +
            " : index  %r = tensor.extract " + x.name + "[" + at + "] : " + x.type();
    return p.generic({}, {p.empty(shape), lettersOf(x)}, body);
  }

  Value keepingShape(const Value &x) {
    Value y = x.shape.back().size < 130 && chance(2) ? linear(x, x.shape.back()) : x;
    return p.generic({{activate(y), lettersOf(x)}, {operandOf(x.shape), lettersOf(x)}},
                     lettersOf(x), "%s = arith.addf %a, %b : f32  %r = math.tanh %s : f32");
  }

  // Carries two values that change places, so that neither can simply be updated where it stands.
  Value loop() {
    Value x = pick();
    Value other = operandOf(x.shape), first{p.newName(), x.shape}, second{p.newName(), x.shape};
    std::string types = x.type() + ", " + x.type();
    std::string results =
        p.emit("$:2 = scf.for " + p.newName() + " = " + p.index(0) + " to " +
               p.index(oneOf({2, 3, 1, 0})) + " step " + p.index(1) + " iter_args(" + first.name +
               " = " + x.name + ", " + second.name + " = " + other.name + ") -> (" + types + ") {");
    Value next = p.named("add", {keepingShape(first), second}, p.empty(x.shape));
    p.emit("scf.yield " + next.name + ", " + (chance(2) ? first : second).name + " : " + types +
           "\n  }");
    return {results + "#0", x.shape};
  }

  Value branch() {
    Value x = pick();
    std::string sign = p.emit("$ = tensor.extract " + p.input({}).name + "[] : tensor<f32>");
    std::string condition = p.emit("$ = arith.cmpf ogt, " + sign + ", " + p.number(0) + " : f32");
    std::string result = p.emit("$ = scf.if " + condition + " -> " + x.type() + " {");
    p.emit("scf.yield " + keepingShape(x).name + " : " + x.type() + "\n  } else {");
    p.emit("scf.yield " + (chance(2) ? keepingShape(x) : x).name + " : " + x.type() + "\n  }");
    return {result, x.shape};
  }

  // Gives either the old or the new value, so the old must survive the store.
  Value global() {
    Value x = pick();
    if (llvm::any_of(x.shape, [](const Dim &dim) { return dim.isDynamic() || dim.size == 0; }))
      return activate(x);
    std::string symbol = "@" + p.newName().substr(1);
    p.declare("ml_program.global private mutable " + symbol + "(dense<0.5> : " + x.type() +
              ") : " + x.type());
    Value old{p.emit("$ = ml_program.global_load " + symbol + " : " + x.type()), x.shape};
    Value next = p.named("add", {chance(2) ? keepingShape(old) : old, x},
                         chance(2) ? old : p.empty(x.shape));
    p.emit("ml_program.global_store " + symbol + " = " + next.name + " : " + x.type());
    return chance(2) ? old : next;
  }

  Value sparseProduct() {
    Value x = pick(1, 3);
    std::string encoding =
        "#sparse_tensor.encoding<{map = (i, j) -> (" +
        oneOf<std::string>({"i : dense, j : compressed", "i : compressed(nonunique), j : singleton",
                            "j : dense, i : compressed", "i : compressed, j : compressed"}) +
        ")" + oneOf({"", ", posWidth = 32, crdWidth = 32"}) + "}>";
    Dim depth = x.shape.front(),
        rows(sizeBeside(std::max(countElements(x.shape) / (depth.size + 1), depth.size)),
             chance(3) ? "?" : "");
    Value matrix =
        p.input({rows, depth}, 2 * scaleFor(depth.size), oneOf({0.8, 0.3, 0.98, 1.1}), encoding);
    Shape shape = x.shape;
    shape.front() = matrix.shape.front();
    return withEpilogue(p.generic({{matrix, "ra"}, {x, lettersOf(x)}},
                                  {initial(shape), "r" + lettersOf(x).substr(1)}, multiplyAdd));
  }

  using Step = Value (Generator::*)();
  static constexpr auto steps = std::to_array<Step>(
      {&Generator::elementwise,   &Generator::elementwise, &Generator::matmul,
       &Generator::matmul,        &Generator::contraction, &Generator::convolution,
       &Generator::convolution,   &Generator::convolution, &Generator::invertedResidual,
       &Generator::norm,          &Generator::norm,        &Generator::reduction,
       &Generator::attention,     &Generator::reshape,     &Generator::reshape,
       &Generator::slice,         &Generator::concat,      &Generator::gather,
       &Generator::loop,          &Generator::branch,      &Generator::global,
       &Generator::sparseProduct, &Generator::typedMatmul});

  Program p;
  std::vector<Value> pool;
  std::set<std::string> used, returned;
  bool channelsFirst = false;
  std::vector<uint32_t> choices, *made = nullptr;
};

} // namespace

Recipe makeRecipe(uint32_t seed) {
  constexpr size_t mostSteps = 6, choicesPerStep = 160;
  std::mt19937 random(seed);
  Recipe recipe(1 + random() % mostSteps, std::vector<uint32_t>(choicesPerStep));
  for (std::vector<uint32_t> &step : recipe)
    std::generate(step.begin(), step.end(), std::ref(random));
  return recipe;
}

Case generate(Recipe &recipe) { return Generator().run(recipe); }

} // namespace mlc::fuzz
