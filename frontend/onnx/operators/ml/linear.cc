// Linear models, and support vector machines.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/labels.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/ml/scores.h"

namespace mlc::importer {
namespace {

using llvm::StringRef;

// An attribute as a matrix of so many rows.
Tensor rowsOf(const Node &n, StringRef name, int64_t count, Element type) {
  List<double> numbers = n.reals(name);
  return constantOf(n.b, type, {count, numbers.size() / std::max<int64_t>(count, 1)}, numbers);
}

// x times the transpose of `rows`.
Tensor dotEach(Builder &b, const Tensor &x, const Tensor &rows) {
  return contract(b, {{x, {-1, -3}}, {rows, {-2, -3}}}, {-1, -2});
}

Tensor linearScores(const Node &n, int64_t count, StringRef offsets) {
  Tensor x = featureRows(n);
  return shifted(n.b, dotEach(n.b, x, rowsOf(n, "coefficients", count, x.type)), n.reals(offsets));
}

Results linearRegressor(const Node &n) {
  return transformScores(n.b, linearScores(n, n.count("targets"), "intercepts"), transformOf(n));
}

// Two classes may share one score, the second's margin.
Results linearClassifier(const Node &n) {
  Builder &b = n.b;
  Tensor classes = classesOf(n, "classlabels_ints");
  int64_t count =
      n.reals("intercepts").empty() ? classes.shape[0].constant() : n.reals("intercepts").size();
  Tensor scores = linearScores(n, count, "intercepts");
  if (count == 1 && classes.shape[0] == 2)
    scores = withComplement(b, scores, 0);
  return {bestClass(b, classes, scores), transformScores(b, scores, transformOf(n))};
}

// [rows, support vectors].
Tensor kernelValues(const Node &n, int64_t count) {
  Builder &b = n.b;
  Tensor x = featureRows(n), vectors = rowsOf(n, "support_vectors", count, x.type);
  StringRef kernel = n.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kernel == "LINEAR")
    return dotEach(b, x, vectors);
  List<double> parameters = n.reals("kernel_params");
  double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  if (kernel != "RBF")
    return elementwise(b, x.type, {dotEach(b, x, vectors)}, [&](const Point &p) {
      Scalar inner = p[0] * gamma + offset;
      return kernel == "POLY" ? power(inner, degree) : tanh(inner);
    });
  Tensor distances =
      accumulate(b, b.scalar(x.type, 0), {x.shape[0], count}, {vectors.shape[1]},
                 {along(b, x, {0, 2}), along(b, transpose(b, vectors, {1, 0}), {2, 1})},
                 [](const Point &p) { return p.accumulator + power(p[0] - p[1], 2); });
  return elementwise(b, x.type, {distances}, [&](const Point &p) { return exp(p[0] * -gamma); });
}

Results vectorRegressor(const Node &n) {
  Builder &b = n.b;
  Tensor scores;
  if (n.integer("n_supports", 0) == 0) {
    scores = linearScores(n, 1, "rho");
  } else {
    Tensor values = kernelValues(n, n.count("n_supports"));
    scores =
        shifted(b, dotEach(b, values, rowsOf(n, "coefficients", 1, values.type)), n.reals("rho"));
  }
  if (!n.flag("one_class"))
    return transformScores(b, scores, transformOf(n));
  return elementwise(b, Element::F32, {scores},
                     [](const Point &p) { return select(p[0] > 0, 1, -1); });
}

// The contests between each two classes i < j are numbered row by row.
Scalar contestOf(const Scalar &x, const Scalar &y, int64_t classes) {
  Scalar i = min(x, y), j = max(x, y);
  return select(i == j, 0, i * (2 * classes - 1 - i) / 2 + j - i - 1);
}

// [rows, contests]: positive where the first class wins. In a contest, each class's vectors have
// the coefficients that they hold against the other class.
Tensor contestMargins(const Node &n, const Integers &counts) {
  int64_t classes = counts.size();
  List<double> coefficients = n.reals("coefficients"), offsets = n.reals("rho"), matrix;
  Integers starts{0};
  for (int64_t count : counts)
    starts.push_back(starts.back() + std::clamp<int64_t>(count, 0, coefficients.size()));
  int64_t vectors = starts.back();
  if (classes < 2 || coefficients.size() != (classes - 1) * vectors ||
      offsets.size() != classes * (classes - 1) / 2)
    refuse("its vectors_per_class, coefficients and rho do not fit together");
  if (offsets.size() * vectors > int64_t{1} << 30)
    refuse("its pairs of classes times its vectors are past the limit of 2^30");
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      int64_t row = matrix.size();
      matrix.resize(row + vectors);
      for (auto [own, against] : {std::pair(i, j - 1), std::pair(j, i)})
        for (int64_t vector = starts[own]; vector < starts[own + 1]; ++vector)
          matrix[row + vector] = coefficients[against * vectors + vector];
    }
  }
  Tensor values = kernelValues(n, vectors);
  return shifted(
      n.b, dotEach(n.b, values, constantOf(n.b, values.type, {offsets.size(), vectors}, matrix)),
      offsets);
}

Tensor countWins(Builder &b, const Tensor &margins, int64_t classes) {
  auto addWin = [&](const Point &p) {
    const Scalars &at = p.indices;
    Scalar isFirst = b.extract(margins, {at[0], contestOf(at[1], at[2], classes)}) > 0;
    return p.accumulator + select(isFirst, at[1]<at[2], at[1]> at[2]).to(Element::I32);
  };
  return accumulate(b, b.scalar(Element::I32, 0), {margins.shape[0], classes}, {classes}, {},
                    addWin, {margins});
}

// The probabilities that best explain chances[rows, i, j], those of i beating j (Wu, Lin and Weng).
// It iterates and stops as libsvm does, since the result is only as exact as that.
Tensor couple(Builder &b, const Tensor &chances) {
  constexpr Element kType = Element::F64;
  Shape shape = chances.shape.first(2);
  int64_t classes = shape[1].constant();
  Scalar zero = b.scalar(kType, 0);
  auto addTerm = [](const Point &p) { return p.accumulator + p[0] * p[1]; };
  Tensor diagonal =
      accumulate(b, zero, shape, {classes},
                 {along(b, chances, {0, 2, 1}), along(b, chances, {0, 2, 1})}, addTerm);
  Tensor form = generate(
      b, kType, chances.shape,
      {whole(b, chances), along(b, chances, {0, 2, 1}), whole(b, diagonal)},
      [](const Point &p) { return select(p.indices[1] == p.indices[2], p[2], -p[0] * p[1]); });
  // How far each class's entry of `form` times `shares` lies below their weighted mean.
  auto shortfalls = [&](const Tensor &shares) {
    Tensor slopes =
        accumulate(b, zero, shape, {classes}, {whole(b, form), along(b, shares, {0, 2})}, addTerm);
    Tensor mean = accumulate(b, zero, shape.first(1), {classes},
                             {whole(b, slopes), whole(b, shares)}, addTerm);
    return generate(b, kType, shape, {whole(b, mean), whole(b, slopes)},
                    [](const Point &p) { return p[0] - p[1]; });
  };
  auto findUnsettled = [&](const Tensor &shares) {
    return accumulate(b, b.scalar(Element::Bool, 0), shape.first(1), {classes},
                      {whole(b, shortfalls(shares))}, [&](const Point &p) {
                        return p.accumulator | (abs(p[0]) >= 0.005 / static_cast<double>(classes));
                      });
  };
  auto goesOn = [&](const State &state) {
    Tensor any = Reduction(b, shape.first(1), {0}).extreme(state.tensors[1], /*largest=*/true);
    return b.only(any) & (state.scalars[0] < std::max<int64_t>(classes, 100));
  };
  auto sweep = [&](const State &state) {
    Tensor shares =
        update(b, {classes}, state.tensors[0], [&](const Scalars &at, const Tensor &now) {
          Dim own = b.dimOf(at[0]);
          List<Access> inputs{whole(b, now), whole(b, take(b, shortfalls(now), 1, own)),
                              whole(b, take(b, diagonal, 1, own)), whole(b, state.tensors[1])};
          return generate(b, kType, shape, inputs, [&](const Point &p) {
            Scalar step = select(p[3], p[1] / p[2], 0);
            return (p[0] + select(p.indices[1] == own, step, 0)) / (1 + step);
          });
        });
    return State{{shares, findUnsettled(shares)}, {state.scalars[0] + 1}};
  };
  Tensor even = b.filled(kType, shape, 1.0 / static_cast<double>(classes));
  return repeatWhile(b, {{even, findUnsettled(even)}, {b.index(0)}}, goesOn, sweep).tensors[0];
}

Tensor probabilities(const Node &n, const Tensor &margins, int64_t classes) {
  Builder &b = n.b;
  constexpr double kLeast = 1e-7;
  auto parameter = [&](StringRef name) {
    return constantOf(b, Element::F64, margins.shape.from(1), n.reals(name));
  };
  Tensor firstWins = elementwise(
      b, Element::F64, {margins, parameter("prob_a"), parameter("prob_b")}, [](const Point &p) {
        return clamp(1 / (1 + exp(p[0].to(Element::F64) * p[1] + p[2])), kLeast, 1 - kLeast);
      });
  auto chance = [&](const Point &p) {
    const Scalars &at = p.indices;
    Scalar first = b.extract(firstWins, {at[0], contestOf(at[1], at[2], classes)});
    return select(at[1] == at[2], 0, select(at[1] < at[2], first, 1 - first));
  };
  return couple(
      b, generate(b, Element::F64, {margins.shape[0], classes, classes}, {}, chance, {firstWins}));
}

// Of two classes, the scores are the second's margin and then the first's.
List<std::string> nameContests(const List<std::string> &classes) {
  if (classes.size() == 2)
    return {classes[1], classes[0]};
  List<std::string> names;
  for (int64_t i = 0; i < classes.size(); ++i)
    for (int64_t j = i + 1; j < classes.size(); ++j)
      names.push_back(classes[i] + " over " + classes[j]);
  return names;
}

Results vectorClassifier(const Node &n) {
  Builder &b = n.b;
  Tensor classes = classesOf(n, "classlabels_ints");
  int64_t count = classes.shape[0].constant();
  Integers vectors = n.integers("vectors_per_class");
  if (llvm::all_of(vectors, [](int64_t size) { return size == 0; })) {
    Tensor scores = linearScores(n, count, "rho");
    return {bestClass(b, classes, scores), transformScores(b, scores, transformOf(n))};
  }
  Tensor scores = contestMargins(n, vectors);
  Tensor best = bestClass(b, classes, countWins(b, scores, vectors.size()));
  if (!n.reals("prob_a").empty())
    return {best, transformScores(b, probabilities(n, scores, count), transformOf(n))};
  scores = transformScores(b, count == 2 ? withComplement(b, scores, 0) : scores, transformOf(n));
  n.labels().nameScores(scores, nameContests(classNamesOf(n, "classlabels_ints")));
  return {best, scores};
}

} // namespace

Family linearModelOperators() {
  return {"Linear models and support vector machines",
          {mlOperator("LinearClassifier", linearClassifier),
           mlOperator("LinearRegressor", linearRegressor),
           mlOperator("SVMClassifier", vectorClassifier),
           mlOperator("SVMRegressor", vectorRegressor)}};
}

} // namespace mlc::importer
