// Steps that magnify the faults which a tolerance would hide. Each starts from a fresh input, so
// that no earlier rounding is magnified with them.
#include "tests/fuzz/steps.h"

namespace mlc::fuzz {

Value Generator::exactArithmetic() {
  double unit = oneOf({41.0, 3.0, 47.0, 255.0, 0.1, 0.7});
  std::string c = p.number(unit);
  auto map = [&](const Value &x, const std::string &body) {
    return p.generic({{x, "ab"}}, "ab", body);
  };
  Value whole =
      map(p.input({size(17), Dim(size(129), chance(4) ? "?" : "")}, 4), "%r = math.floor %a : f32");
  Value multiple = map(whole, binary("mulf", "%a", c));
  // Each of these is a whole number, or would be but for a rounding.
  Value x = map(multiple, binary("divf", "%a", c));
  if (chance(3))
    x = p.generic({{whole, "ab"}, {map(multiple, "%r = arith.negf %a : f32"), "ab"}}, "ab",
                  "%m = arith.mulf %a, " + c + " : f32  " + binary("addf", "%m", "%b"));
  else if (chance(3))
    x = map(whole, "%s = arith.mulf %a, " + p.number(0x1p-130) +
                       " : f32  %h = arith.truncf %s : f32 to bf16  "
                       "%w = arith.extf %h : bf16 to f32  " +
                       binary("divf", "%w", p.number(0x1p-130)));
  // With a second reader, the next step is in a body of its own.
  if (chance(2)) {
    pool.push_back(x);
    returned.insert(x.name);
  }
  return map(x, oneOf<std::string>({
                    "%r = math.floor %a : f32",
                    "%w = math.roundeven %a : f32  %c = arith.cmpf olt, %a, %w : f32  "
                    "%r = arith.uitofp %c : i1 to f32",
                    "%w = math.roundeven %a : f32  %d = arith.subf %a, %w : f32  "
                    "%s = math.sqrt %d : f32  %c = arith.cmpf uno, %s, %s : f32  "
                    "%r = arith.uitofp %c : i1 to f32",
                }));
}

Value Generator::longSum() {
  std::string level = p.number(oneOf({0.7, 0.1, 0.245}));
  std::string letters = shuffled("abc");
  Shape sizes = {Dim(oneOf({259, 3, 1031}), chance(3) ? "?" : ""), 1, size(17)};
  sizes[1] = Dim(70000 / sizes[0].size, chance(3) ? "?" : "");
  Value noise = p.input(shapeOf({"", sizes}, letters), 1e-7);
  for (auto [letter, dim] : llvm::zip_equal(letters, noise.shape))
    sizes[letter - 'a'] = dim;
  Value flat = p.generic({{noise, letters}}, letters, binary("addf", "%a", level));
  Value sum = chance(3)
                  ? p.generic({{flat, letters}, {p.filled({sizes[0], sizes[1]}, 1), "ab"}}, "c",
                              "%m = arith.mulf %a, %b : f32  " + binary("addf", "%out", "%m"))
                  : p.generic({{flat, letters}}, "c", binary("addf", "%out", "%a"));
  return p.generic(
      {{sum, "c"}}, "c",
      binary("divf", "%a", p.number(static_cast<double>(sizes[0].size * sizes[1].size))));
}

Value Generator::outlier() {
  needsStrictMath = true;
  channelsFirst = false;
  Value x = p.input({1, size(17), size(17), oneOf({16, 32, 64})});
  x = p.generic({{x, "abcd"}}, "abcd",
                "%c = arith.cmpf ogt, %a, " + p.number(0.9995) + " : f32  %r = arith.select %c, " +
                    p.number(1e9) + ", %a : f32");
  Value y = window(x, Window::Convolution, 3, 3, 1, oneOf({16, 33, 64}));
  return p.generic({{y, "abcd"}}, "abcd", "%r = math.tanh %a : f32");
}

} // namespace mlc::fuzz
