#include "tests/fuzz/steps.h"

namespace mlc::fuzz {

Value Generator::activate(const Value &x) {
  std::string half = p.number(0.5), zero = p.number(0);
  std::string body = oneOf<std::string>({
      binary("maximumf", "%a", zero),
      "%r = math.tanh %a : f32",
      "%e = math.erf %a : f32  %h = arith.addf %e, " + half + " : f32  " +
          binary("mulf", "%a", "%h"),
      "%n = arith.negf %a : f32  %e = math.exp %n : f32  %d = arith.addf %e, " + half + " : f32  " +
          binary("divf", half, "%d"),
      "%c = arith.cmpf ogt, %a, " + zero + " : f32  %s = arith.mulf %a, " + half +
          " : f32  %r = arith.select %c, %a, %s : f32",
      "%w = arith.extf %a: f32 to f64 %s = math.absf %w: f64 %r = arith.truncf %s: f64 to f32",
      "%r = math.sin %a : f32",
      x.rank() == 0
          ? binary("addf", "%a", "%a")
          : "%i = linalg.index " + std::to_string(choose(std::max<int64_t>(x.rank(), 1))) +
                " : index  %j = arith.index_cast %i : index to i32  "
                "%f = arith.sitofp %j : i32 to f32  %s = math.cos %f : f32  " +
                binary("addf", "%a", "%s"),
  });
  return p.generic({{x, lettersOf(x)}}, lettersOf(x), body);
}

Value Generator::combine(const Value &x) {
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

Value Generator::elementwise() { return chance(2) ? combine(pick(0)) : activate(pick(0)); }

Value Generator::withEpilogue(Value x) {
  if (chance(2))
    x = combine(x);
  return chance(2) ? activate(x) : x;
}

Value Generator::softmax(const Value &x, int64_t axis) {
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

Value Generator::mean(const Value &x, const std::string &kept) {
  double terms = 1;
  for (char letter : lettersOf(x))
    if (!llvm::is_contained(kept, letter))
      terms *= static_cast<double>(std::max<int64_t>(x.shape[letter - 'a'].size, 1));
  Value sum = p.generic({{x, lettersOf(x)}}, kept, binary("addf", "%out", "%a"));
  return p.generic({{sum, kept}}, kept, binary("divf", "%a", p.number(terms)));
}

Value Generator::norm() {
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

Value Generator::reduction() {
  Value x = pick();
  std::string kept = lettersOf(x);
  kept.erase(kept.size() - 1 - choose(kept.size()), 1);
  std::erase_if(kept, [&](char) { return chance(4); });
  if (chance(2))
    return withEpilogue(mean(x, chance(4) ? shuffled(kept) : kept));
  return p.generic({{x, lettersOf(x)}}, kept,
                   binary(oneOf({"maximumf", "minimumf", "maxnumf"}), "%out", "%a"), 0.25);
}

} // namespace mlc::fuzz
