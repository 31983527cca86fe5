#include "tests/fuzz/steps.h"

#include <cmath>

namespace mlc::fuzz {
namespace {

const std::string multiplyAdd = "%p = arith.mulf %a, %b : f32  %r = arith.addf %out, %p : f32";

double scaleFor(int64_t terms) { return 1.7 / std::sqrt(static_cast<double>(terms + 1)); }

} // namespace

Value Generator::initial(const Shape &shape) {
  return chance(5) ? operandOf(shape) : p.filled(shape, 0);
}

Value Generator::linear(const Value &x, const Dim &columns) {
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

Value Generator::matmul() {
  Value x = pick();
  int64_t depth = x.shape.back().size;
  return withEpilogue(
      linear(x, sizeBeside(std::max(countElements(x.shape) / (depth + 1), depth), depth)));
}

Value Generator::typedMatmul() {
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
  Value y = p.named("matmul", {p.cast(x, conversion, element), p.cast(weight, conversion, element)},
                    zeros);
  if (sum != "f32")
    y = p.cast(y, isInteger ? "sitofp" : "truncf", "f32");
  return withEpilogue(p.generic(
      {{y, "ab"}}, "ab", binary("mulf", "%a", p.number(scaleFor(depth.size) / (127 * 127)))));
}

Value Generator::contraction() {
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

Value Generator::sparseProduct() {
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

Value Generator::attention() {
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

Value Generator::maskedAttention() {
  int64_t width = size(65), past = oneOf({0, 1, 127, 128, 300}), count = oneOf({1, 1, 2, 31, 150});
  Dim heads = oneOf({2, 1}), queries(count, chance(2) ? "?" : "");
  Value query = p.input({heads, oneOf({1, 3}), queries, width}, scaleFor(width));
  Value key = p.input({heads, Dim(past + count, chance(2) ? "?" : ""), width});
  Value value = p.input({heads, key.shape[1], size(33)});
  std::vector<Indexed> operands = {
      {p.generic({{query, "hgqd"}, {key, "hkd"}}, "hgqk", multiplyAdd), "hgqk"}};
  std::string body = "%q = linalg.index 2 : index  %k = linalg.index 3 : index  "
                     "%own = arith.addi %q, " +
                     p.index(past) + " : index  %back = arith.subi %own, %k : index  " +
                     "%near = arith.cmpi ult, %back, " + p.index(oneOf({1000, 1, 17, 130})) +
                     " : index  ";
  std::string isSeen = "%near";
  // It may leave a query no key.
  if (chance(2)) {
    operands.push_back({p.input({key.shape[1]}, 1, oneOf({0.2, 0.95})), "k"});
    body += "%real = arith.cmpf one, %b, " + p.number(0) +
            " : f32  %both = arith.andi %near, %real : i1  ";
    isSeen = "%both";
  }
  body += chance(2) ? "%r = arith.select " + isSeen + ", %a, " + p.number(-1e30) + " : f32"
                    : "%bias = arith.select " + isSeen + ", " + p.number(0) + ", " +
                          p.number(-1e30) + " : f32  " + binary("addf", "%a", "%bias");
  Value weights = softmax(p.generic(operands, "hgqk", body), 3);
  return p.generic({{weights, "hgqk"}, {value, "hke"}}, shuffled("hgqe"), multiplyAdd);
}

Value Generator::blockMatmul() {
  Dim blocks = size(9), terms = oneOf({32, 16, 8, 24, 64, 128, 5}), columns = size(129);
  Value x = p.input({Dim(size(17), chance(3) ? "?" : ""), blocks, terms});
  auto [least, most] = oneOf<std::pair<int, int>>({{0, 15}, {-8, 7}, {-128, 127}, {0, 255}});
  std::string letters = shuffled("nbk"), cast = least < 0 ? "sitofp" : "uitofp";
  Shape shape;
  for (char letter : letters)
    shape.push_back(letter == 'n' ? columns : letter == 'b' ? blocks : terms);
  double scale = scaleFor(blocks.size * terms.size) / (most - least);
  std::string zero = chance(2) ? "%z" : p.number(least + (most - least + 1) / 2.0);
  Value weight = p.generic({{p.bytes(shape, least, most), letters},
                            {p.weight({columns, blocks}, scale), "nb"},
                            {p.bytes({blocks, columns}, least, most), "bn"}},
                           letters,
                           "%q = arith." + cast + " %a : i8 to f32  %z = arith." + cast +
                               " %c : i8 to f32  %d = arith.subf %q, " + zero + " : f32  " +
                               binary("mulf", "%d", "%b"));
  return withEpilogue(p.generic({{x, "mbk"}, {weight, letters}}, shuffled("mn"), multiplyAdd));
}

Value Generator::tiedEmbedding() {
  Dim words = size(259), depth = size(129);
  bool isTransposed = chance(3);
  Value table =
      p.weight(isTransposed ? Shape{depth, words} : Shape{words, depth}, scaleFor(depth.size));
  Value ids = p.input({Dim(size(17), chance(2) ? "?" : "")}, 1000);
  Value rows = p.generic({{ids, "a"}}, {p.empty({ids.shape[0], depth}), "ab"},
                         "%m = math.absf %a : f32  %n = arith.fptosi %m : f32 to i64  "
                         "%i = arith.index_cast %n : i64 to index  %j = linalg.index 1 : index  "
                         "%w = arith.remui %i, " +
                             p.index(words) + " : index  %r = tensor.extract " + table.name +
                             (isTransposed ? "[%j, %w] : " : "[%w, %j] : ") + table.type());
  Value hidden =
      p.generic({{rows, "ab"}}, "ab", binary("divf", "%a", p.number(scaleFor(depth.size))));
  return withEpilogue(p.generic({{activate(hidden), "ak"}, {table, isTransposed ? "kn" : "nk"}},
                                "an", multiplyAdd));
}

Value Generator::cell(const Value &state) {
  int64_t gates = oneOf({4, 3, 2}), width = state.shape[1].size;
  Value sums = linear(state, gates * width);
  if (chance(2))
    sums = p.generic({{sums, "ab"}, {p.weight({gates * width}), "b"}}, "ab", binary("addf"));
  auto gate = [&](int64_t number) -> Indexed {
    return {{p.emit("$ = tensor.extract_slice " + sums.name + "[0, " +
                    std::to_string(number * width) + "] [" + joinDims(state.shape) +
                    "] [1, 1] : " + sums.type() + " to " + state.type()),
             state.shape},
            "ab"};
  };
  const std::string mix = "%t = math.tanh %a : f32  %p = arith.mulf %t, %b : f32  "
                          "%s = arith.addf %p, %c : f32  %r = math.tanh %s : f32";
  Value kept = p.generic({gate(1), {state, "ab"}, gate(0)}, "ab", mix);
  if (gates == 2)
    return kept;
  Value shown = p.generic({gate(2), {kept, "ab"}, gate(gates - 1)}, "ab", mix);
  // An LSTM passes on both.
  return chance(2)
             ? p.named("add", {linear(kept, width), linear(shown, width)}, p.empty(state.shape))
             : shown;
}

Value Generator::recurrence() {
  Value state =
      p.input({Dim(oneOf({1, 1, 2, 5}), chance(4) ? "?" : ""), oneOf({16, 32, 5, 24, 64, 48})});
  if (chance(2))
    return cell(state);
  Value carried{p.newName(), state.shape};
  std::string result = p.emit("$ = scf.for " + p.newName() + " = " + p.index(0) + " to " +
                              p.index(oneOf({2, 3})) + " step " + p.index(1) + " iter_args(" +
                              carried.name + " = " + state.name + ") -> (" + state.type() + ") {");
  p.emit("scf.yield " + cell(carried).name + " : " + state.type() + "\n  }");
  return {result, state.shape};
}

Value Generator::window(Value x, Window kind, int64_t height, int64_t width, int64_t stride,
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
                   {x, p.empty({height, width})}, p.filled(shape, kind == Window::Max ? -100 : 0));
  Dim depth = shape[c];
  if (kind == Window::Depthwise) {
    Shape filter = channelsFirst ? Shape{depth, height, width} : Shape{height, width, depth};
    return p.named("depthwise_conv_2d_" + layout + (channelsFirst ? "_chw" : "_hwc") + attributes,
                   {x, operandOf(filter, scaleFor(height * width))}, initial(shape));
  }
  shape[c] = channels;
  Shape filter =
      channelsFirst ? Shape{channels, depth, height, width} : Shape{height, width, depth, channels};
  return p.named("conv_2d_" + layout + (channelsFirst ? "_fchw" : "_hwcf") + attributes,
                 {x, operandOf(filter, scaleFor(depth.size * height * width))}, initial(shape));
}

Value Generator::pickImage() {
  if (auto image = pickWhere([](const Value &value) {
        return value.rank() == 4 && countElements(value.shape) <= 2 * maxElements;
      }))
    return *image;
  channelsFirst = chance(2);
  return channelsFirst ? freshInput({3, 129, 33, 33}, false) : freshInput({3, 33, 33, 129}, false);
}

int64_t Generator::channelsFor(const Value &x, int64_t taps) {
  int64_t depth = x.shape[channelsFirst ? 1 : 3].size;
  return sizeBeside(std::max(countElements(x.shape) / (depth + 1), depth * taps / 4), depth * taps);
}

Value Generator::convolution() {
  Value x = pickImage();
  int64_t height = oneOf({3, 1, 3, 2, 5, 7}), width = chance(5) ? oneOf({1, 3, 4}) : height;
  Window kind = oneOf({Window::Convolution, Window::Convolution, Window::Depthwise, Window::Max,
                       Window::Convolution, Window::Sum});
  int64_t stride = oneOf({1, 1, 2, 1, 3});
  return withEpilogue(window(x, kind, height, width, stride, channelsFor(x, height * width)));
}

Value Generator::invertedResidual() {
  Value x = pickImage();
  Value y = withEpilogue(window(x, Window::Convolution, 1, 1, 1, channelsFor(x, 1)));
  int64_t taps = oneOf({3, 5});
  y = withEpilogue(window(y, Window::Depthwise, taps, taps, oneOf({1, 2}), 0));
  y = window(y, Window::Convolution, 1, 1, 1,
             std::min<int64_t>(x.shape[channelsFirst ? 1 : 3].size, 64));
  return y.shape == x.shape ? p.named("add", {x, y}, p.empty(x.shape)) : y;
}

} // namespace mlc::fuzz
