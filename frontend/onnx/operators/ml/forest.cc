// A feature's key is an integer that orders as the number does, with NaN below all. So NaN goes
// left at every split, and a decision that sends it the other way splits on the negated feature.
#include "frontend/onnx/operators/ml/forest.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/operators/ml/scores.h"

#include <bit>
#include <cmath>
#include <set>

namespace mlc::importer {
namespace {

using Test = Decision::Test;
using routine::SplitFields;

constexpr int64_t kMaxLeafValues = int64_t{1} << 30;
// In the place of the one target that all leaves under a node vote for.
constexpr int64_t kNoTarget = -1, kSeveralTargets = -2;

int64_t commonTarget(int64_t x, int64_t y) {
  return x == kNoTarget || x == y ? y : y == kNoTarget ? x : kSeveralTargets;
}

template <typename Real, typename Integer>
int64_t keyOf(Real number) {
  auto size = std::bit_cast<Integer>(std::abs(number));
  return number < 0 ? -size : size;
}

class Translator {
public:
  Translator(const Forest &forest, Element type)
      : forest(forest), isDouble(type == Element::F64), translated(forest.decisions.size()) {
    for (int64_t root : forest.roots)
      translateUnder(root);
  }

  // Parents come first, which is the reverse of the order that they were made in.
  [[nodiscard]] Trees trees() const {
    int64_t count = splits.size() / SplitFields;
    auto renumber = [&](int64_t node) { return node < 0 ? node : count - 1 - node; };
    Trees result;
    for (int64_t i = count; i-- > 0;) {
      const int64_t *split = &splits[i * SplitFields];
      result.splits.insert(result.splits.end(),
                           {split[routine::Column], split[routine::Threshold],
                            renumber(split[routine::Left]), renumber(split[routine::Right])});
    }
    for (int64_t root : forest.roots) {
      result.roots.push_back(renumber(outcomeOf(root).node));
      result.targets.push_back(outcomeOf(root).target);
    }
    return result;
  }

  // For each column of the keys.
  Integers features, signs;

private:
  struct Outcome {
    int64_t node, target;
  };

  [[nodiscard]] Outcome outcomeOf(int64_t node) const {
    if (node >= 0)
      return expect(translated[node], "children come before their parents");
    int64_t target = kNoTarget;
    for (const Vote &vote : forest.leaves[~node])
      target = commonTarget(target, vote.target);
    return {node, target};
  }

  // A tree may be as deep as it is large, so this keeps its own stack.
  void translateUnder(int64_t root) {
    auto isPending = [&](int64_t node) { return node >= 0 && !translated[node]; };
    std::vector<std::pair<int64_t, Decision>> path;
    auto enter = [&](int64_t node) {
      if (std::ssize(path) == forest.decisions.size())
        refuse("one of its trees has a cycle");
      path.emplace_back(node, joinEqualities(forest.decisions[node]));
    };
    if (isPending(root))
      enter(root);
    while (!path.empty()) {
      const auto &[node, decision] = path.back();
      if (isPending(decision.ifPassed) || isPending(decision.ifFailed)) {
        enter(isPending(decision.ifPassed) ? decision.ifPassed : decision.ifFailed);
        continue;
      }
      Outcome passed = outcomeOf(decision.ifPassed), failed = outcomeOf(decision.ifFailed);
      translated[node] = {translate(decision, passed.node, failed.node),
                          commonTarget(passed.target, failed.target)};
      path.pop_back();
    }
  }

  // A set of categories is written as a chain of tests for equality.
  [[nodiscard]] Decision joinEqualities(Decision first) const {
    constexpr int64_t kLongestChain = 1024;
    for (int64_t i = 0; i < kLongestChain && first.test == Test::Equal && first.ifFailed >= 0;
         ++i) {
      const Decision &next = forest.decisions[first.ifFailed];
      if (next.test != Test::Equal || next.feature != first.feature ||
          next.ifPassed != first.ifPassed)
        break;
      first.values.push_back(next.values[0]);
      first.passesNan |= next.passesNan;
      first.ifFailed = next.ifFailed;
    }
    return first;
  }

  // The keys of the greatest feature that is at most `value`, and of the greatest below it.
  [[nodiscard]] std::pair<int64_t, int64_t> keysUpTo(double value) const {
    if (std::isnan(value))
      refuse("one of its thresholds is NaN");
    double nearest = isDouble ? value : static_cast<float>(value);
    int64_t key =
        isDouble ? keyOf<double, int64_t>(value) : keyOf<float, int32_t>(static_cast<float>(value));
    return {key - (nearest > value), key - (nearest >= value)};
  }

  int64_t translate(const Decision &decision, int64_t passed, int64_t failed) {
    if (decision.test >= Test::Equal)
      return translateSet(decision, passed, failed);
    auto [atMost, below] = keysUpTo(decision.values[0]);
    int64_t limit = decision.test == Test::AtMost || decision.test == Test::Above ? atMost : below;
    bool lowPasses = decision.test == Test::AtMost || decision.test == Test::Below;
    int64_t low = lowPasses ? passed : failed, high = lowPasses ? failed : passed;
    return decision.passesNan == lowPasses
               ? addSplit(columnOf(decision.feature, 1), limit, low, high)
               : addSplit(columnOf(decision.feature, -1), ~limit, high, low);
  }

  // The outcome flips at each of some thresholds, which are searched by halves.
  int64_t translateSet(const Decision &decision, int64_t passed, int64_t failed) {
    std::set<int64_t> flips;
    auto flipAbove = [&](int64_t key) {
      if (!flips.erase(key))
        flips.insert(key);
    };
    std::set<std::pair<int64_t, int64_t>> members;
    for (double value : decision.values)
      members.insert(keysUpTo(value));
    for (auto [atMost, below] : members) {
      flipAbove(below);
      flipAbove(atMost);
    }
    bool isInverse = decision.test == Test::Unequal, startsPassed = isInverse || decision.passesNan;
    if (startsPassed != isInverse)
      flipAbove(isDouble ? INT64_MIN : INT32_MIN);
    return search(columnOf(decision.feature, 1), Integers(flips.begin(), flips.end()),
                  startsPassed ? passed : failed, startsPassed ? failed : passed);
  }

  int64_t search(int64_t column, llvm::ArrayRef<int64_t> flips, int64_t first, int64_t second) {
    if (flips.empty())
      return first;
    size_t middle = flips.size() / 2;
    int64_t left = search(column, flips.take_front(middle), first, second);
    if (middle % 2 == 0)
      std::swap(first, second);
    return addSplit(column, flips[middle], left,
                    search(column, flips.drop_front(middle + 1), first, second));
  }

  int64_t addSplit(int64_t column, int64_t threshold, int64_t left, int64_t right) {
    splits.insert(splits.end(), {column, threshold, left, right});
    return splits.size() / SplitFields - 1;
  }

  int64_t columnOf(int64_t feature, int64_t sign) {
    auto [found, isNew] = columns.try_emplace({feature, sign}, features.size());
    if (isNew) {
      features.push_back(feature);
      signs.push_back(sign);
    }
    return found->second;
  }

  const Forest &forest;
  bool isDouble;
  List<std::optional<Outcome>> translated;
  Integers splits;
  std::map<std::pair<int64_t, int64_t>, int64_t> columns;
};

Tensor computeKeys(Builder &b, const Tensor &x, const Integers &features, const Integers &signs) {
  Element type = x.type == Element::F64 ? Element::I64 : Element::I32;
  if (features.empty())
    return b.filled(type, {x.shape[0], 1}, 0);
  auto [least, greatest] = std::ranges::minmax(features);
  b.check(both(lessEqual(0, least), less(greatest, x.shape[1])),
          "its trees read the features from {} to {}, and its input has {}",
          {least, greatest, x.shape[1]});
  auto key = [&](const Point &p) {
    Scalar number = b.extract(x, {p.indices[0], p[0]}), size = bitcast(abs(number), type);
    return select(isNan(number), llvm::minIntN(bitsOf(type)),
                  select(number < 0, -size, size) * p[1].to(type));
  };
  return generate(b, type, {x.shape[0], features.size()},
                  {along(b, constantVector(b, Element::I64, features), {1}),
                   along(b, constantVector(b, Element::I32, signs.as<int32_t>()), {1})},
                  key, {x});
}

template <typename Number>
Number combine(Forest::Aggregate aggregate, const Number &sofar, const Number &weight) {
  using std::max, std::min;
  if (aggregate == Forest::Aggregate::Min)
    return min(sofar, weight);
  return aggregate == Forest::Aggregate::Max ? max(sofar, weight) : sofar + weight;
}

// A leaf has a value for every target, or only one if each tree serves one target.
Tensor tabulateLeaves(Builder &b, const Forest &forest, Element type, int64_t width, double none) {
  if (forest.leaves.size() * width > kMaxLeafValues)
    refuse("its leaves are past the limit of 2^30 values");
  List<double> values(forest.leaves.size() * width, none);
  for (int64_t leaf = 0; leaf < forest.leaves.size(); ++leaf) {
    for (const Vote &vote : forest.leaves[leaf]) {
      if (vote.target < 0 || vote.target >= forest.targets)
        refuse("a leaf votes for number " + llvm::Twine(vote.target) + " of " +
               llvm::Twine(forest.targets));
      double &value = values[leaf * width + vote.target % width];
      value = combine(forest.aggregate, value, vote.weight);
    }
  }
  return constantOf(b, type, {forest.leaves.size(), width}, values);
}

} // namespace

Tensor evaluateForest(Builder &b, const Forest &forest, const Tensor &x) {
  using enum Forest::Aggregate;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double none = forest.aggregate == Min ? kInfinity : forest.aggregate == Max ? -kInfinity : 0;
  Translator translator(forest, x.type);
  Trees trees = translator.trees();
  bool isWide = trees.targets.contains(kSeveralTargets);
  trees.leaves = tabulateLeaves(b, forest, x.type, isWide ? forest.targets : 1, none);
  for (int64_t &target : trees.targets)
    target = isWide || target == kNoTarget ? 0 : target;

  Tensor scores = addLeaves(b, b.filled(x.type, {x.shape[0], forest.targets}, none),
                            computeKeys(b, x, translator.features, translator.signs), trees,
                            [&](const Scalar &sofar, const Scalar &weight) {
                              return combine(forest.aggregate, sofar, weight);
                            });
  if (forest.aggregate == Sum)
    return scores;
  return elementwise(b, x.type, {scores}, [&](const Point &p) {
    return forest.aggregate == Average ? p[0] / forest.roots.size() : select(p[0] == none, 0, p[0]);
  });
}

} // namespace mlc::importer
