// The operators of ai.onnx.ml.
#include "tests/frontend/files.h"
#include "tests/frontend/operator_check.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <random>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using llvm::formatv;

// One decision on feature 0, whose leaves are 1 if it passes and else 0.
std::string stump(const std::string &mode, const std::string &threshold, int passesNan) {
  return formatv(
      R"(y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
      nodes_modes = ["BRANCH_{0}", "LEAF", "LEAF"], nodes_featureids = [0, 0, 0], {1},
      nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], nodes_missing_value_tracks_true = [{2}, 0, 0],
      target_treeids = [0], target_nodeids = [1], target_ids = [0], target_weights = [1.0]>(x))",
      mode, threshold, passesNan);
}

TEST_CASE("each test keeps its rule for ties, zeros and missing values") {
  auto [mode, passed] = GENERATE(table<std::string, std::string>({{"LEQ", "1,1,1,1,0,0"},
                                                                  {"LT", "1,1,0,0,0,0"},
                                                                  {"GTE", "0,0,1,1,1,1"},
                                                                  {"GT", "0,0,0,0,1,1"},
                                                                  {"EQ", "0,0,1,1,0,0"},
                                                                  {"NEQ", "1,1,0,0,1,1"}}));
  for (int passesNan : {0, 1})
    expect(21, stump(mode, "nodes_values = [0.0, 0.0, 0.0]", passesNan),
           {"x=7x1xf32=-inf,-1e-45,-0,0,1e-45,inf,nan"},
           {"y=7x1xf32=" + passed + (passesNan || mode == "NEQ" ? ",1" : ",0")});
}

TEST_CASE("a threshold in f64 is not rounded to the features' type") {
  // 0.1 as an f32 is a little more than 0.1.
  std::string node = stump("LEQ", "nodes_values_as_tensor = double[3] {0.1, 0, 0}", 0);
  expect(21, node, {"x=2x1xf32=0.1,0.099999994"}, {"y=2x1xf32=0,1"});
  expect(21, node, {"x=2x1xf64=0.1,0.10000000000000002"}, {"y=2x1xf32=1,0"});
}

// Random trees, which it can also walk.
class RandomForest {
public:
  static constexpr int64_t features = 5, targets = 3;

  RandomForest(int trees, bool votesForAll) : votesForAll(votesForAll) {
    for (tree = 0; tree < trees; ++tree)
      roots.push_back(grow(tree % 7 == 3 ? 400 : tree % 20));
  }

  std::string node() {
    std::string attributes;
    for (const auto &[name, items] : lists)
      attributes += ", " + name + " = [" + llvm::join(items, ",") + "]";
    return formatv("y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = {0}{1}>(x)", targets,
                   attributes);
  }

  [[nodiscard]] Tensor predict(const Tensor &x) const {
    Tensor y = llvm::cantFail(Tensor::create(io::f32Type, {x.shape()[0], targets}));
    for (int64_t row = 0; row < x.shape()[0]; ++row) {
      for (size_t id : roots) {
        while (nodes[id].votes.empty()) {
          const Node &at = nodes[id];
          double value = x.number(row * features + at.feature);
          bool passes = std::isnan(value) ? at.passesNan
                        : at.isEquality   ? value == at.threshold
                                          : value <= at.threshold;
          id = passes ? at.passed : at.failed;
        }
        for (auto [target, weight] : nodes[id].votes)
          y.elements<float>()[row * targets + target] += weight;
      }
    }
    return y;
  }

private:
  struct Node {
    int64_t feature = 0;
    bool isEquality = false, passesNan = false;
    double threshold = 0;
    size_t passed = 0, failed = 0;
    std::map<int64_t, float> votes;
  };

  int draw(int count) { return static_cast<int>(random() % count); }
  void add(const std::string &list, const auto &item) {
    lists[list].push_back(std::to_string(item));
  }

  size_t grow(int decisions) {
    size_t id = nodes.size(), place = lists["nodes_modes"].size();
    nodes.emplace_back();
    Node node{draw(features), tree % 5 == 4 && draw(2) == 0, draw(2) == 0, (draw(17) - 8) / 8.0};
    lists["nodes_modes"].emplace_back(decisions == 0    ? "\"LEAF\""
                                      : node.isEquality ? "\"BRANCH_EQ\""
                                                        : "\"BRANCH_LEQ\"");
    add("nodes_treeids", tree), add("nodes_nodeids", id), add("nodes_featureids", node.feature);
    add("nodes_values", node.threshold),
        add("nodes_missing_value_tracks_true", int{node.passesNan});
    add("nodes_truenodeids", 0), add("nodes_falsenodeids", 0);
    for (int64_t target = 0; decisions == 0 && target < targets; ++target) {
      if (!votesForAll && target != tree % targets)
        continue;
      node.votes[target] = static_cast<float>(draw(1000));
      add("target_treeids", tree), add("target_nodeids", id), add("target_ids", target);
      add("target_weights", node.votes[target]);
    }
    if (decisions > 0) {
      int left = draw(decisions);
      lists["nodes_truenodeids"][place] = std::to_string(node.passed = grow(left));
      lists["nodes_falsenodeids"][place] = std::to_string(node.failed = grow(decisions - 1 - left));
    }
    nodes[id] = node;
    return id;
  }

  bool votesForAll;
  int tree = 0;
  std::mt19937 random;
  std::vector<Node> nodes;
  std::vector<size_t> roots;
  std::map<std::string, std::vector<std::string>> lists;
};

TEST_CASE("a forest gives the sum of its leaves for any number of rows") {
  auto [type, votesForAll, cpu] =
      GENERATE(table<DLDataType, bool, std::string>({{io::f32Type, false, ""},
                                                     {io::f32Type, true, "emulate:x86-64-v3"},
                                                     {io::f64Type, false, "emulate:znver4"}}));
  RandomForest forest(45, votesForAll);
  std::string text = importText(21, formatv("({0}[N,5] x) => (float[] y) {{ {1} }",
                                            type == io::f32Type ? "float" : "double", forest.node())
                                        .str());
  CHECK_THAT(kernelsOf(text, {}), ContainsSubstring("forest of 45 trees"));
  std::vector<Model> models = compileBothWays(text, {.targetCpu = cpu});
  models.emplace_back(text, plain);
  for (int64_t rows : {0, 1, 3, 20, 700}) {
    Tensor x = seeded(type, {rows, RandomForest::features}, rows);
    for (int64_t i = 0; i < x.elementCount(); ++i)
      x.setNumber(i, i % 11 == 3 ? NAN : std::round(x.number(i) * 8) / 8);
    for (Model &model : models)
      requireClose(model.call({x}), {forest.predict(x)}, {.relative = 0, .ofLargest = 0});
  }
}

std::string twoClasses(const std::string &attributes) {
  return R"(l, y = ai.onnx.ml.TreeEnsembleClassifier<nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
      nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_featureids = [0, 0, 0], nodes_values = [0.0, 0.0, 0.0],
      nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0], class_nodeids = [1, 2],
      class_ids = [0, 0], )" +
         attributes + ">(x)";
}

TEST_CASE("two classes share one score, as a probability or as a margin") {
  const std::string classes = "classlabels_int64s = [3, 9], ";
  expect(21, twoClasses(classes + "class_weights = [0.5, 0.75]"), {"x=2x1xf32=0,1"},
         {"l=2xi64=3,9", "y=2x2xf32=0.5,0.5,0.25,0.75"});
  expect(
      21,
      twoClasses(
          classes +
          R"(class_weights = [0.0, 2.0986123], base_values = [-1.0], post_transform = "LOGISTIC")"),
      {"x=2x1xf32=0,1"}, {"l=2xi64=3,9", "y=2x2xf32=0.7310586,0.2689414,0.25,0.75"});
}

TEST_CASE("classes that are text become the model's labels") {
  Model model(importText(
      21,
      "(float[N,1] x) => (string[N] name, seq(map(string, float)) scores) {" +
          twoClasses(R"(classlabels_strings = ["no", "yes"], class_weights = [0.25, 0.75])") +
          R"(name = Identity(l) scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(y) })"));
  requireClose(model.call(tensors({"2x1xf32=1,0"})),
               tensors({"2xi64=1,0", "2x2xf32=0.25,0.75,0.75,0.25"}));
  REQUIRE(mlcModelLabelCount(model.get()) == 2);
  CHECK(mlcModelLabel(model.get(), 1) == std::string("yes"));
  CHECK(mlcModelLabel(model.get(), 2) == nullptr);
  CHECK_THAT(importError(21, R"(() => (int64[1] y) <string[1] s = {"7"}> { y = Cast<to = 7>(s) })"),
             ContainsSubstring("text cannot be cast"));
}

TEST_CASE("damaged trees are refused") {
  auto error = [](const std::string &from, const std::string &to) {
    std::string node = stump("LEQ", "nodes_values = [0.0, 0.0, 0.0]", 0);
    return importError(21, "(float[N,2] x) => (float[] y) {" +
                               node.replace(node.find(from), from.size(), to) + "}");
  };
  CHECK_THAT(error("truenodeids = [1", "truenodeids = [0"), ContainsSubstring("cycle"));
  CHECK_THAT(error("truenodeids = [1", "truenodeids = [5"),
             ContainsSubstring("no node with the id 5"));
  CHECK_THAT(error("featureids = [0", "featureids = [2"), ContainsSubstring("its input has 2"));
  CHECK_THAT(error("featureids = [0,", "featureids = ["), ContainsSubstring("differ in length"));
  CHECK_THAT(error("target_ids = [0", "target_ids = [1"),
             ContainsSubstring("votes for number 1 of 1"));
  CHECK_THAT(error("BRANCH_LEQ", "MAYBE"), ContainsSubstring("'MAYBE' is unknown"));
}

TEST_CASE("linear models and support vector machines") {
  const Named x{"x=2x2xf32=1,0,0,2"};
  expect(21, "y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0], intercepts = [0.5]>(x)", x,
         {"y=2x1xf32=1.5,4.5"});
  expect(
      21,
      R"(l, y = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 0.0],
      classlabels_ints = [4, 5], post_transform = "SOFTMAX">(x))",
      x, {"l=2xi64=4,5", "y=2x2xf32=0.7310586,0.2689414,0.1192029,0.8807971"});
  expect(
      21,
      R"(y = ai.onnx.ml.LinearRegressor<coefficients = [0.975, 0.25], post_transform = "PROBIT">(x))",
      x, {"y=2x1xf32=1.959964,0"});
  expect(
      21,
      R"(y = ai.onnx.ml.SVMRegressor<n_supports = 1, support_vectors = [1.0, 0.0], coefficients = [2.0], rho = [1.0],
      kernel_type = "RBF", kernel_params = [0.2, 0.0, 0.0]>(x))",
      x, {"y=2x1xf32=3,1.7357589"});
  expect(
      21,
      R"(l, y = ai.onnx.ml.SVMClassifier<vectors_per_class = [1, 1], support_vectors = [1.0, 0.0, 0.0, 1.0],
      coefficients = [1.0, -1.0], rho = [0.0], classlabels_ints = [4, 5]>(x))",
      x, {"l=2xi64=4,5", "y=2x2xf32=-1,1,2,-2"});
}

TEST_CASE("features are prepared") {
  const Named x{"x=2x2xf32=3,4,0,-2"};
  expect(21, "y = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [2.0, 0.5]>(x)", x,
         {"y=2x2xf32=4,1,-2,-2"});
  expect(21, R"(y = ai.onnx.ml.Normalizer<norm = "L2">(x))", x, {"y=2x2xf32=0.6,0.8,0,-1"});
  expect(21, "y = ai.onnx.ml.Imputer<imputed_value_floats = [7.0, 8.0]>(x)", x,
         {"y=2x2xf32=3,4,7,-2"});
  expect(21, "y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [1, 3]>(x, x)", x,
         {"y=2x4xf32=3,3,4,0,0,0,-2,0"});
  expect(21, "y = ai.onnx.ml.OneHotEncoder<cats_int64s = [4, 0]>(x)", x,
         {"y=2x2x2xf32=0,0,1,0,0,1,0,0"});
  CHECK_THAT(callError(21, "y = ai.onnx.ml.OneHotEncoder<cats_int64s = [4, 0], zeros = 0>(x)", x),
             ContainsSubstring("none of its categories"));
}

} // namespace
} // namespace mlc::test
