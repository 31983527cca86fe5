// Tuned kernels against plain loops, on shapes around every tile size.
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <array>

using namespace mlc::test;

namespace {

constexpr const char *biasAndRelu = R"(%zero_f = arith.constant 0.0 : f32
  %t = arith.addf %a, %b : f32
  %r = arith.maximumf %t, %zero_f : f32)";
constexpr const char *biasAndGelu = R"(%t = arith.addf %a, %b : f32
  %e = math.erf %t : f32
  %r = arith.mulf %t, %e : f32)";
constexpr const char *sum = "%r = arith.addf %s, %a : f32";
constexpr const char *add = "%r = arith.addf %a, %b : f32";

// Picks a case's other parameters from its generated ones, so that it is the same in any order of
// cases.
class Picker {
public:
  explicit Picker(int64_t seed) : random(seed) {}
  int64_t operator()(std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  }

private:
  std::mt19937 random;
};

Program::Tensor convolve(Program &p, const Program::Tensor &padded, int64_t stride,
                         const std::string &axes) {
  std::string step = std::to_string(stride);
  return p.contract(axes, std::string("ij") + padded.axes.back(),
                    {padded, "n, y*" + step + "+i, x*" + step + "+j, " + padded.axes.back()},
                    p.weight(std::string{axes.back(), padded.axes.back()} + "ij"));
}

} // namespace

TEST_CASE("a product with a packed weight", "[arm]") {
  int64_t m = GENERATE(1, 2, 5, 6, 7, 13, 49);
  Picker pick(m);
  int64_t n = pick({1, 3, 7, 9, 15, 16, 17, 31, 63, 64, 65, 131});
  int64_t k = pick({1, 2, 3, 17, 64});
  std::string open = pick({0, 1}) ? "m" : "";
  CAPTURE(m, n, k, open);
  Program p({{'m', m}, {'n', n}, {'k', k}}, open);
  auto product = p.contract("mn", "k", p.input("mk"), p.weight(pick({0, 1}) ? "kn" : "nk"));
  checkAgreement(p, p.map(pick({0, 0, 1}) ? "nm" : "mn", {product, p.weight("n")},
                          pick({0, 1}) ? biasAndRelu : biasAndGelu));
}

TEST_CASE("a single row reads several panels at once") {
  int64_t n = GENERATE(96, 192, 250, 576, 1031);
  Picker pick(n);
  std::string open = pick({0, 1}) ? "m" : "";
  CAPTURE(n, open);
  Program p({{'m', 1}, {'n', n}, {'k', 19}}, open);
  auto product = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  checkAgreement(p, p.map("mn", {product, p.weight("n")}, biasAndRelu));
}

TEST_CASE("a few rows read an f32 weight in 16 bits where that loses nothing") {
  int64_t m = GENERATE(1, 6), n = GENERATE(32, 131, 1030);
  Picker pick(m + n);
  std::string layout = pick({0, 1}) ? "kn" : "nk", type = GENERATE("bf16", "f16");
  CAPTURE(m, n, layout, type);
  auto run = [&](const std::string &spoiled) {
    Program p({{'m', m}, {'n', n}, {'k', 67}});
    auto weight = p.map(layout, {p.weight(layout)},
                        "%narrow = arith.truncf %a : f32 to " + type +
                            "\n%wide = arith.extf %narrow : " + type + R"( to f32
      %i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %sum = arith.addi %i, %j : index
      %place = arith.constant )" +
                            spoiled + R"( : index
      %isSpoiled = arith.cmpi eq, %sum, %place : index
      %fine = arith.constant 1.003 : f32
      %r = arith.select %isSpoiled, %fine, %wide : f32)");
    auto product = p.contract("mn", "k", p.input("mk"), weight);
    checkAgreement(p, product);
    return plansOf(p.finish(product), {.targetCpu = "x86-64-v3"}).find("weight in " + type) !=
           std::string::npos;
  };
  CHECK(run("-1"));
  CHECK_FALSE(run(std::to_string(n + 65)));
}

TEST_CASE("a weight that is also a table is stored once") {
  constexpr int64_t words = 1003, width = 64;
  std::string open = GENERATE("", "m"), layout = GENERATE("nk", "kn");
  CAPTURE(open, layout);
  Program p({{'m', 5}, {'n', words}, {'k', width}}, open);
  auto table = p.weight(layout);
  auto rows = p.map(
      "mk", {p.input("m", "i64"), p.input("k")},
      "%step = arith.constant 143 : i64\n%word = arith.muli %a, %step : i64\n"
      "%n = arith.index_cast %word : i64 to index\n%k = linalg.index 1 : index\n"
      "%r = tensor.extract " +
          table.name +
          (layout == "nk" ? "[%n, %k] : tensor<1003x64xf32>" : "[%k, %n] : tensor<64x1003xf32>"));
  std::string text = p.finish(p.contract("mn", "k", rows, table));
  using enum mlc::Precision;
  for (auto [precision, bytes, error] :
       {std::tuple(F32, 4, 1e-5), {BF16, 2, 0.01}, {Int8, 1, 0.02}}) {
    requireSameAsPlain(text, {.precision = precision}, {1, 5}, {.ofLargest = error});
    CHECK(mlcModelWeightBytes(Model(text, {.precision = precision}).get()) <
          words * width * bytes * 5 / 4);
  }
}

// Sixteen lanes span one more element than the numerator, until they wrap around at the row's end.
// The last numerator walks backwards. A detour moves the second lane of every four: by 2 it
// stays between a vector's ends, and by 20 it leaves them.
TEST_CASE("a row is read at positions that lie near each other or far apart") {
  std::string numerator = GENERATE("5", "15", "16", "47", "63", "64", "68", "3150");
  std::string detour = GENERATE("0", "2", "20");
  CAPTURE(numerator, detour);
  Program p({{'m', 3}, {'n', 113}, {'k', 211}});
  auto rows = p.input("mk");
  std::string body = "%detour = arith.constant " + detour +
                     " : index\n%numerator = arith.constant " + numerator + R"( : index
    %denominator = arith.constant 15 : index
    %size = arith.constant 211 : index
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %one = arith.constant 1 : index
    %four = arith.constant 4 : index
    %lane = arith.remui %n, %four : index
    %isSecond = arith.cmpi eq, %lane, %one : index
    %moved = arith.addi %n, %detour : index
    %step = arith.select %isSecond, %moved, %n : index
    %scaled = arith.muli %step, %numerator : index
    %position = arith.divui %scaled, %denominator : index
    %k = arith.remui %position, %size : index
    %read = tensor.extract )" +
                     rows.name + R"([%m, %k] : tensor<3x211xf32>
    %r = arith.addf %read, %a : f32)";
  checkAgreement(p, p.map("mn", {p.input("mn")}, body));
}

TEST_CASE("a product too deep and too tall for the cache") {
  std::string open = GENERATE("", "m");
  Program p({{'m', 263}, {'n', 70}, {'k', 2304}}, open);
  checkAgreement(p, p.contract("mn", "k", p.input("mk"), p.weight("kn")));
}

TEST_CASE("a product in a loop, which changes direction with each turn") {
  requireSameAsPlain(R"(
    func.func @main(%first: tensor<331xf32>) -> tensor<331xf32> {
      %weight = arith.constant )" +
                     seededConstant(int64_t{331} * 331, 1) + R"( : tensor<331x331xf32>
      %zeros = arith.constant dense<0.0> : tensor<331xf32>
      %begin = arith.constant -2 : index
      %end = arith.constant 1 : index
      %last = scf.for %i = %begin to %end step %end iter_args(%x = %first) -> tensor<331xf32> {
        %y = linalg.matvec ins(%weight, %x : tensor<331x331xf32>, tensor<331xf32>)
                           outs(%zeros : tensor<331xf32>) -> tensor<331xf32>
        scf.yield %y : tensor<331xf32>
      }
      return %last : tensor<331xf32>
    })");
}

TEST_CASE("a product of two inputs") {
  int64_t m = GENERATE(1, 5, 7, 37);
  Picker pick(m);
  int64_t n = pick({1, 7, 17, 33, 257}), k = pick({1, 7, 33});
  std::string open = std::array{"", "mnk", "bn"}[pick({0, 1, 2})];
  CAPTURE(m, n, k, open);
  Program p({{'b', 3}, {'m', m}, {'n', n}, {'k', k}}, open);
  auto left = p.input("bmk");
  checkAgreement(p, p.contract("bmn", "k", left, p.input(pick({0, 1}) ? "bkn" : "bnk")));
}

TEST_CASE("a convolution") {
  auto [size, window, stride, inputs, outputs] =
      GENERATE(table<int64_t, int64_t, int64_t, int64_t, int64_t>({{7, 3, 1, 64, 64},
                                                                   {13, 3, 1, 32, 41},
                                                                   {29, 3, 1, 48, 80},
                                                                   {3, 3, 1, 16, 16},
                                                                   {11, 3, 2, 5, 19},
                                                                   {31, 7, 2, 3, 33},
                                                                   {5, 1, 2, 17, 8},
                                                                   {61, 3, 2, 24, 16}}));
  Picker pick(size);
  std::string open = pick({0, 1}) ? "n" : "";
  CAPTURE(size, window, stride, inputs, outputs, open);
  int64_t padded = size + window - 1, result = (size - 1) / stride + 1;
  Program p({{'n', 2},
             {'h', size},
             {'w', size + stride},
             {'u', padded},
             {'v', padded + stride},
             {'y', result},
             {'x', result + 1},
             {'i', window},
             {'j', window},
             {'c', inputs},
             {'f', outputs}},
            open);
  auto convolved = convolve(p, p.pad(p.input("nhwc"), "nuvc", window / 2), stride, "nyxf");
  checkAgreement(p, pick({0, 1, 1}) ? p.map("nyxf", {convolved, p.weight("f")}, biasAndRelu)
                                    : convolved);
}

TEST_CASE("an inverted residual block", "[arm]") {
  auto [size, stride, narrow, wide] = GENERATE(table<int64_t, int64_t, int64_t, int64_t>(
      {{47, 1, 7, 97}, {59, 2, 16, 96}, {13, 1, 136, 528}, {5, 2, 3, 9}}));
  CAPTURE(size, stride, narrow, wide);
  int64_t result = (size - 1) / stride + 1;
  Program p({{'n', 2},
             {'h', size},
             {'w', size},
             {'u', size + 2},
             {'v', size + 2},
             {'y', result},
             {'x', result},
             {'i', 3},
             {'j', 3},
             {'c', narrow},
             {'e', wide}});
  auto x = p.input("nhwc");
  auto expanded =
      p.map("nhwe", {p.contract("nhwe", "c", x, p.weight("ec")), p.weight("e")}, biasAndRelu);
  std::string step = std::to_string(stride);
  auto filtered = p.contract(
      "nyxe", "ij", {p.pad(expanded, "nuve", 1), "n, y*" + step + "+i, x*" + step + "+j, e"},
      p.weight("eij"));
  auto projected = p.contract("nyxc", "e", p.map("nyxe", {filtered, p.weight("e")}, biasAndRelu),
                              p.weight("ce"));
  checkAgreement(p, stride == 1 ? p.map("nyxc", {projected, {x, "n, y, x, c"}}, add) : projected);
}

TEST_CASE("a convolution and then a pooling") {
  int64_t size = GENERATE(9, 75), pooled = (size - 1) / 2 + 1;
  Program p({{'n', 1},
             {'h', size},
             {'w', size},
             {'u', size + 2},
             {'v', size + 2},
             {'y', size},
             {'x', size},
             {'p', pooled},
             {'q', pooled},
             {'i', 3},
             {'j', 3},
             {'c', 3},
             {'f', 50}});
  auto convolved = convolve(p, p.pad(p.input("nhwc"), "nuvc", 1), 1, "nyxf");
  auto padded = p.pad(convolved, "nuvf", 1, "0xFF800000");
  checkAgreement(p, p.reduce("npqf", "ij", {{padded, "n, p*2+i, q*2+j, f"}, p.input("ij")},
                             "%r = arith.maximumf %s, %a : f32", "0xFF800000"));
}

TEST_CASE("a stage that needs only a part of a product's columns") {
  Program p({{'m', 4099}, {'k', 5}, {'n', 40}, {'i', 3}, {'x', 33}});
  auto product = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  checkAgreement(p, p.contract("mx", "i", {product, "m, x+i+5"}, p.input("i")));
}

TEST_CASE("a border behind a window") {
  Program p({{'h', 302}, {'y', 300}, {'u', 306}, {'i', 3}, {'c', 1030}});
  auto powers = p.map("hc", {p.input("hc")}, "%r = math.exp %a : f32");
  auto filtered = p.contract("yc", "i", {powers, "y+i, c"}, p.weight("ic"));
  checkAgreement(p, p.softmax(p.map("uc", {p.pad(filtered, "uc", 3)}, "%r = math.tanh %a : f32")));
}

TEST_CASE("values that attention reads backwards") {
  Program p({{'h', 4}, {'q', 9}, {'k', 45}, {'d', 32}}, "kd");
  auto weights = p.softmax(p.input("hqk"));
  checkAgreement(p, p.contract("hqd", "k", weights, {p.input("hkd"), "h, k, 31 - d"}));
}

TEST_CASE("softmax", "[arm]") {
  int64_t columns = GENERATE(1, 7, 8, 9, 31, 33, 257);
  Picker pick(columns);
  int64_t rows = pick({1, 3, 4, 5, 131});
  std::string open = pick({0, 1}) ? "mn" : "";
  CAPTURE(rows, columns, open);
  Program p({{'m', rows}, {'n', columns}}, open);
  checkAgreement(p, p.softmax(p.input("mn")));
}

TEST_CASE("sums over any axes") {
  auto [kept, reduced] = GENERATE(table<std::string, std::string>(
      {{"", "xyz"}, {"x", "yz"}, {"y", "xz"}, {"z", "xy"}, {"zx", "y"}}));
  std::string open = GENERATE("", "xz");
  CAPTURE(kept, open);
  Program p({{'x', 5}, {'y', 17}, {'z', 67}}, open);
  checkAgreement(p, p.reduce(kept, reduced, {p.input("xyz")}, sum));
}

TEST_CASE("a reduction of many inputs") {
  Program p({{'m', 9}, {'k', 11}});
  std::vector<Program::Operand> inputs = {p.input("mk")};
  std::string body = "%r0 = arith.addf %s, %a : f32\n";
  for (char name = 'b'; name < 'j'; ++name) {
    inputs.emplace_back(p.weight("mk"));
    body += "%r" + std::to_string(name - 'a') + " = arith.addf %r" + std::to_string(name - 'b') +
            ", %" + name + " : f32\n";
  }
  checkAgreement(p, p.reduce("m", "k", inputs, body + "%r = arith.negf %r8 : f32"));
}

TEST_CASE("transposes", "[arm]") {
  int64_t rows = GENERATE(3, 16, 17, 67);
  Picker pick(rows);
  int64_t columns = pick({5, 15, 32, 41});
  std::string open = pick({0, 1}) ? "mn" : "";
  CAPTURE(rows, columns, open);
  Program p({{'b', 2}, {'m', rows}, {'n', columns}}, open);
  auto x = p.input("bmn");
  checkAgreement(p, p.map("bnm", {x, p.input("m")}, add));
}

TEST_CASE("a few rows are interleaved, and taken apart") {
  int64_t few = GENERATE(2, 3, 4);
  Picker pick(few);
  int64_t many = pick({16, 29, 58});
  std::string open = pick({0, 1}) ? "n" : "";
  CAPTURE(few, many, open);
  for (auto [from, to] : {std::pair("bmn", "bnm"), {"bnm", "bmn"}}) {
    Program p({{'b', 3}, {'m', few}, {'n', many}}, open);
    auto x = p.input(from);
    checkAgreement(p, p.map(to, {x, p.input("m")}, add));
  }
}

TEST_CASE("grouped convolutions and those with few filters") {
  auto [groups, inputs, outputs] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{5, 4, 4}, {1, 67, 3}, {1, 40, 1}, {19, 1, 2}, {3, 35, 1}}));
  CAPTURE(groups, inputs, outputs);
  Program p({{'u', 11},
             {'v', 13},
             {'y', 9},
             {'x', 11},
             {'i', 3},
             {'j', 3},
             {'g', groups},
             {'c', inputs},
             {'f', outputs}});
  auto x = p.input("uvgc");
  checkAgreement(p, p.contract("yxgf", "ijc", {x, "y+i, x+j, g, c"}, p.weight("gfcij")));
}

TEST_CASE("a window whose loop only the input spans") {
  Program p({{'n', 2}, {'h', 3}, {'u', 37}, {'y', 18}, {'i', 3}}, "n");
  auto x = p.input("nhu");
  checkAgreement(p, p.reduce("ny", "h", {{x, "n, h, y*2"}}, sum));
}

TEST_CASE("producers write into a concatenation") {
  std::string open = GENERATE("", "m");
  Program p({{'m', 19}, {'k', 11}, {'x', 17}, {'y', 9}, {'z', 37}}, open);
  auto x = p.input("mk");
  auto second = p.contract("my", "k", x, p.weight("ky")),
       first = p.contract("mx", "k", x, p.weight("kx"));
  checkAgreement(p, p.concat("mz", 1, {first, x, second}));
}

TEST_CASE("in int8, a vocabulary's scores survive one huge activation") {
  Program p({{'k', 32}, {'n', 16384}});
  auto weight = p.map("nk", {p.weight("nk")}, R"(%k = linalg.index 1 : index
    %isFirst = arith.cmpi eq, %k, %zero : index
    %none = arith.constant 0.0 : f32
    %r = arith.select %isFirst, %none, %a : f32)");
  std::string text = p.finish(p.contract("n", "k", p.input("k"), weight));
  Tensor input = seeded(mlc::io::f32Type, {32}, 1);
  input.setNumber(0, 500);
  Model narrow(text, {.precision = mlc::Precision::Int8});
  CHECK(mlcModelWeightBytes(narrow.get()) < 1'000'000);
  requireClose(narrow.call({input}), Model(text, plain).call({input}), {.ofLargest = 0.02});
}

TEST_CASE("a size that the input leaves open is the weight's") {
  int64_t taps = GENERATE(1, 3, 5), channels = GENERATE(6, 32);
  bool isDepthwise = GENERATE(false, true);
  CAPTURE(taps, channels, isDepthwise);
  Program p({{'y', 12},
             {'x', 12},
             {'h', 11 + taps},
             {'w', 11 + taps},
             {'i', taps},
             {'j', taps},
             {'c', channels},
             {'f', 32}});
  Program::Operand image(p.input("hwc", "f32", "c"), "y+i, x+j, c");
  auto result = isDepthwise ? p.contract("yxc", "ij", image, p.weight("ijc"))
                            : p.contract("yxf", "ijc", image, p.weight("ijcf"));
  checkAgreement(p, result);
  for (mlc::Precision precision : {mlc::Precision::BF16, mlc::Precision::Int8})
    requireSameAsPlain(p.finish(result), {.precision = precision}, {channels}, {.ofLargest = 0.02});
}

TEST_CASE("concatenations that each start with the one before share a buffer") {
  bool isNested = GENERATE(false, true);
  Program p({{'m', 40}, {'a', 24}, {'g', 16}, {'b', 40}, {'c', 56}, {'d', 72}});
  Program::Tensor first = p.input("ma");
  std::vector<Program::Tensor> parts = {first}, wholes = {first};
  for (const std::string axes : {"mb", "mc", "md"}) {
    std::string depth = wholes.back().axes.substr(1);
    parts.push_back(p.contract("mg", depth, wholes.back(), p.weight(depth + "g")));
    wholes.push_back(
        p.concat(axes, 1, isNested ? std::vector{wholes.back(), parts.back()} : parts));
  }
  // The last could be overwritten in place, were it not for the earlier one that is read after it.
  auto last = p.map("md", {wholes.back()}, "%r = math.absf %a : f32");
  auto result = p.contract("bd", "m", wholes[1], last);
  CHECK(llvm::StringRef(emit(p.finish(result), "bufferize")).count("linalg.copy") == 1);
  checkAgreement(p, result);
}
