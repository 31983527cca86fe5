// The three operators that hold ensembles of decision trees.
#include "frontend/builder/constants.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/ml/forest.h"
#include "frontend/onnx/operators/ml/scores.h"

#include <set>

namespace mlc::importer {
namespace {

using llvm::StringRef;
using llvm::Twine;

// A list that describes each of `count` things.
template <typename T>
List<T> ofLength(int64_t count, List<T> list) {
  if (list.size() != count)
    refuse("its lists of nodes or of weights differ in length: " + Twine(count) + " and " +
           Twine(list.size()));
  return list;
}

Integers passesNan(const Node &n, int64_t count) {
  Integers flags = n.integers("nodes_missing_value_tracks_true");
  return flags.empty() ? Integers(count, 0) : ofLength(count, flags);
}

// The older operators name a node by its tree's id and its own. The attributes of their votes
// start with `prefix`.
Forest readNamedNodes(const Node &n, StringRef prefix, int64_t targets) {
  List<StringRef> modes = n.texts("nodes_modes");
  int64_t count = modes.size();
  auto column = [&](StringRef name) { return ofLength(count, n.integers(name)); };
  Integers trees = column("nodes_treeids"), ids = column("nodes_nodeids");

  Forest forest{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, int64_t> nodes;
  std::set<int64_t> seenTrees;
  for (int64_t i = 0, decisions = 0; i < count; ++i) {
    int64_t node = modes[i] == "LEAF" ? ~forest.leaves.size() : decisions++;
    if (node < 0)
      forest.leaves.emplace_back();
    if (!nodes.try_emplace({trees[i], ids[i]}, node).second)
      refuse("its tree " + Twine(trees[i]) + " has two nodes with the id " + Twine(ids[i]));
    if (seenTrees.insert(trees[i]).second)
      forest.roots.push_back(node);
  }
  auto find = [&](int64_t tree, int64_t id) {
    auto found = nodes.find({tree, id});
    if (found == nodes.end())
      refuse("its tree " + Twine(tree) + " has no node with the id " + Twine(id));
    return found->second;
  };

  const List<StringRef> tests{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                              "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  Integers features = column("nodes_featureids"), nans = passesNan(n, count);
  Integers passed = column("nodes_truenodeids"), failed = column("nodes_falsenodeids");
  List<double> thresholds = ofLength(count, numbersOf(n, "nodes_values"));
  for (int64_t i = 0; i < count; ++i) {
    if (modes[i] == "LEAF")
      continue;
    if (!tests.contains(modes[i]))
      refuse("the mode " + quote(modes[i]) + " is unknown");
    forest.decisions.push_back({features[i],
                                static_cast<Decision::Test>(tests.indexOf(modes[i])),
                                {thresholds[i]},
                                nans[i] != 0,
                                find(trees[i], passed[i]),
                                find(trees[i], failed[i])});
  }

  List<double> weights = numbersOf(n, (prefix + "weights").str());
  auto votes = [&](StringRef name) {
    return ofLength(weights.size(), n.integers((prefix + name).str()));
  };
  for (auto [tree, id, target, weight] :
       llvm::zip_equal(votes("treeids"), votes("nodeids"), votes("ids"), weights))
    // Old converters also wrote votes for decisions, which count for nothing.
    if (int64_t node = find(tree, id); node < 0)
      forest.leaves[~node].push_back({target, weight});
  return forest;
}

Results regressor(const Node &n) {
  Forest forest = readNamedNodes(n, "target_", n.count("n_targets"));
  List<StringRef> aggregates{"AVERAGE", "SUM", "MIN", "MAX"};
  forest.aggregate = static_cast<Forest::Aggregate>(
      aggregates.indexOf(n.choice("aggregate_function", aggregates)));
  Tensor scores = evaluateForest(n.b, forest, featureRows(n));
  return transformScores(n.b, shifted(n.b, scores, numbersOf(n, "base_values")), transformOf(n));
}

// Converters give two classes one score, which is the second's whichever it is filed under. It is a
// probability if nothing transforms it and no weight is negative, and otherwise a margin.
Tensor scoresOfTwoClasses(const Node &n, Forest forest, int64_t filedUnder) {
  List<double> base = numbersOf(n, "base_values");
  bool isProbability = transformOf(n) == Transform::None || transformOf(n) == Transform::Probit;
  forest.targets = 1;
  for (List<Vote> &votes : forest.leaves) {
    for (Vote &vote : votes) {
      vote.target -= filedUnder;
      isProbability &= vote.weight >= 0;
    }
  }
  Tensor scores = evaluateForest(n.b, forest, featureRows(n));
  scores = shifted(n.b, scores, base.size() == 2 ? List<double>{base[filedUnder]} : base);
  return withComplement(n.b, scores, isProbability ? 1 : 0);
}

Results classifier(const Node &n) {
  Builder &b = n.b;
  Tensor classes = classesOf(n, "classlabels_int64s");
  Forest forest = readNamedNodes(n, "class_", classes.shape[0].constant());
  Integers voted = n.integers("class_ids");
  Tensor scores =
      forest.targets == 2 && !voted.empty() && llvm::all_equal(voted)
          ? scoresOfTwoClasses(n, forest, voted[0] == 1)
          : shifted(b, evaluateForest(b, forest, featureRows(n)), numbersOf(n, "base_values"));
  return {bestClass(b, classes, scores), transformScores(b, scores, transformOf(n))};
}

// A number of an enumeration whose last is `last`.
template <typename Enum>
Enum checkedCase(double number, Enum last, StringRef what) {
  if (!(number >= 0 && number <= static_cast<int>(last)))
    refuse("its " + what + " is out of range");
  return static_cast<Enum>(number);
}

List<Decision> readNumberedDecisions(const Node &n, int64_t leafCount) {
  List<double> modes = numbersIn(n.tensor("nodes_modes"));
  int64_t count = modes.size();
  auto column = [&](const Twine &name) { return ofLength(count, n.integers(name.str())); };
  auto children = [&](StringRef side) {
    Integers nodes = column("nodes_" + side + "nodeids"),
             areLeaves = column("nodes_" + side + "leafs");
    for (auto [node, isLeaf] : llvm::zip_equal(nodes, areLeaves)) {
      if (node < 0 || node >= (isLeaf ? leafCount : count))
        refuse("one of its nodes has a child that does not exist");
      node = isLeaf ? ~node : node;
    }
    return nodes;
  };
  Integers features = column("nodes_featureids"), nans = passesNan(n, count);
  Integers passed = children("true"), failed = children("false");
  List<double> thresholds = ofLength(count, numbersIn(n.tensor("nodes_splits")));
  // The sets follow each other, with a NaN after each.
  List<double> members =
      n.has("membership_values") ? numbersIn(n.tensor("membership_values")) : List<double>();
  int64_t next = 0;
  return iota(0, count).map([&](int64_t i) {
    Decision decision{features[i],     checkedCase(modes[i], Decision::Test::Member, "nodes_modes"),
                      {thresholds[i]}, nans[i] != 0,
                      passed[i],       failed[i]};
    if (decision.test == Decision::Test::Member) {
      decision.values.clear();
      while (!std::isnan(members[next++]))
        decision.values.push_back(members[next - 1]);
    }
    return decision;
  });
}

Results ensemble(const Node &n) {
  auto option = [&](StringRef name, auto last) {
    return checkedCase(static_cast<double>(n.integer(name)), last, name);
  };
  Forest forest{.roots = n.integers("tree_roots"),
                .targets = n.count("n_targets"),
                .aggregate = option("aggregate_function", Forest::Aggregate::Max)};
  List<double> weights = numbersIn(n.tensor("leaf_weights"));
  for (auto [target, weight] :
       llvm::zip_equal(ofLength(weights.size(), n.integers("leaf_targetids")), weights))
    forest.leaves.push_back({{target, weight}});
  forest.decisions = readNumberedDecisions(n, weights.size());
  if (llvm::any_of(forest.roots,
                   [&](int64_t root) { return root < 0 || root >= forest.decisions.size(); }))
    refuse("one of its tree_roots does not exist");
  return transformScores(n.b, evaluateForest(n.b, forest, featureRows(n)),
                         option("post_transform", Transform::Probit), n[0].type);
}

} // namespace

Family treeOperators() {
  return {"Trees",
          {mlOperator("TreeEnsemble", ensemble), mlOperator("TreeEnsembleClassifier", classifier),
           mlOperator("TreeEnsembleRegressor", regressor)}};
}

} // namespace mlc::importer
