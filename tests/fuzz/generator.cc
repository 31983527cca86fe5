#include "tests/fuzz/generator.h"

#include "tests/fuzz/steps.h"

namespace mlc::fuzz {

// 1, primes, and either side of each vector and tile size.
constexpr std::array sizes = {2,  1,  3,  4,  5,  6,  7,  8,  9,  12, 13, 15,  16,  17,  24,  25,
                              31, 32, 33, 47, 48, 49, 63, 64, 65, 96, 97, 127, 128, 129, 256, 259};

Case Generator::run(Recipe &recipe) {
  constexpr auto steps = std::to_array({&Generator::elementwise,
                                        &Generator::elementwise,
                                        &Generator::matmul,
                                        &Generator::matmul,
                                        &Generator::contraction,
                                        &Generator::convolution,
                                        &Generator::convolution,
                                        &Generator::convolution,
                                        &Generator::invertedResidual,
                                        &Generator::norm,
                                        &Generator::norm,
                                        &Generator::reduction,
                                        &Generator::attention,
                                        &Generator::reshape,
                                        &Generator::reshape,
                                        &Generator::slice,
                                        &Generator::concat,
                                        &Generator::gather,
                                        &Generator::loop,
                                        &Generator::branch,
                                        &Generator::global,
                                        &Generator::sparseProduct,
                                        &Generator::typedMatmul,
                                        &Generator::recurrence,
                                        &Generator::tiedEmbedding,
                                        &Generator::exactArithmetic,
                                        &Generator::longSum,
                                        &Generator::outlier,
                                        &Generator::maskedAttention,
                                        &Generator::blockMatmul});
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
    return used.contains(value.name) && !returned.contains(value.name) && &value != &results.back();
  });
  return {p.finish(results), p.getInputs(), needsStrictMath};
}

int64_t Generator::choose(size_t count) {
  uint32_t choice = made->size() < choices.size() ? choices[made->size()] % count : 0;
  made->push_back(choice);
  return choice;
}

int64_t Generator::size(int64_t most) {
  return sizes[choose(
      std::max<size_t>(llvm::count_if(sizes, [&](int s) { return s <= most; }), 2))];
}

int64_t Generator::sizeBeside(int64_t others, int64_t work) {
  return size(std::min(maxElements, maxWork / (work + 1)) / (others + 1));
}

Value Generator::freshInput(const std::vector<int64_t> &most, bool mayBeEmpty) {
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

std::optional<Value> Generator::pickWhere(llvm::function_ref<bool(const Value &)> fits) {
  std::vector<Value> fitting;
  llvm::copy_if(llvm::reverse(pool), std::back_inserter(fitting), fits);
  if (fitting.empty())
    return std::nullopt;
  Value picked = fitting[chance(3) ? choose(fitting.size()) : 0];
  used.insert(picked.name);
  return picked;
}

Value Generator::pick(int64_t leastRank, int64_t mostRank) {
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

Value Generator::operandOf(const Shape &shape, double scale) {
  if (scale == 1 && !chance(3))
    if (auto same = pickWhere([&](const Value &value) { return value.shape == shape; }))
      return *same;
  if (chance(4))
    return p.input(shape, scale);
  if (scale == 1)
    return p.weight(shape);
  // A product's weight may fix a size that the other factor leaves open.
  Shape known = shape;
  if (!chance(3))
    for (Dim &dim : known)
      dim.value.clear();
  return p.weight(known, scale, oneOf({0.0, 0.0, 0.0, 0.6, 0.9, 0.98}));
}

std::string Generator::shuffled(std::string letters) {
  for (size_t i = 1; i < letters.size(); ++i)
    std::swap(letters[i], letters[i - choose(i + 1)]);
  return letters;
}

Shape Generator::shapeOf(const Value &value, const std::string &letters) {
  Shape shape;
  for (char letter : letters)
    shape.push_back(value.shape[letter - 'a']);
  return shape;
}

Dim Generator::add(const Dim &a, const Dim &b) { return p.compute("addi", a, b, a.size + b.size); }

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
