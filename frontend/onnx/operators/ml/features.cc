// The operators that prepare a classical model's features, and present its answers.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/labels.h"
#include "frontend/onnx/operators/ml/scores.h"

namespace mlc::importer {
namespace {

using llvm::StringRef;

// A vector with a number for each feature of input 0, or one for all.
Access perFeature(const Node &n, const Tensor &values) {
  return values.shape[0] == 1 ? whole(n.b, reshape(n.b, values, {}))
                              : along(n.b, values, {n[0].rank() - 1});
}

Tensor vectorOf(Builder &b, const List<double> &numbers) {
  return constantOf(b, Element::F32, {numbers.size()}, numbers);
}

Results scale(const Node &n) {
  Element exact = n[0].type == Element::F64 ? Element::F64 : Element::F32;
  auto parameter = [&](StringRef name, double otherwise) {
    return perFeature(
        n, vectorOf(n.b, n.reals(name).empty() ? List<double>{otherwise} : n.reals(name)));
  };
  return generate(
      n.b, Element::F32, n[0].shape,
      {whole(n.b, n[0]), parameter("offset", 0), parameter("scale", 1)},
      [&](const Point &p) { return (p[0].to(exact) - p[1].to(exact)) * p[2].to(exact); });
}

Results impute(const Node &n) {
  Builder &b = n.b;
  Element type = n[0].type;
  Tensor values = isFloat(type)
                      ? vectorOf(b, n.reals("imputed_value_floats"))
                      : constantVector(b, Element::I64, n.integers("imputed_value_int64s"));
  Scalar missing =
      isFloat(type) ? Scalar(n.real("replaced_value_float")) : n.integer("replaced_value_int64");
  bool isNanMissing = isFloat(type) && std::isnan(n.real("replaced_value_float"));
  return generate(
      b, type, n[0].shape, {whole(b, n[0]), perFeature(n, values)}, [&](const Point &p) {
        return select(isNanMissing ? isNan(p[0]) : p[0] == missing, p[1].to(type), p[0]);
      });
}

Results binarize(const Node &n) {
  return elementwise(n.b, n[0].type, {n[0]},
                     [&](const Point &p) { return p[0].to(Element::F64) > n.real("threshold"); });
}

Results normalize(const Node &n) {
  Builder &b = n.b;
  StringRef norm = n.choice("norm", {"MAX", "L1", "L2"});
  Tensor x = featureRows(n);
  Reduction rows(b, x.shape, {1});
  Tensor sizes = norm == "MAX" ? rows.extreme(x, /*largest=*/true)
                               : rows.reduce(b.scalar(x.type, 0), x, {}, [&](const Point &p) {
                                   return p.accumulator + (norm == "L1" ? abs(p[0]) : p[0] * p[0]);
                                 });
  Tensor y =
      generate(b, Element::F32, x.shape, {whole(b, x), rows.spread(sizes)}, [&](const Point &p) {
        return select(p[1] == 0, p[0], p[0] / (norm == "L2" ? sqrt(p[1]) : p[1]));
      });
  return reshape(b, y, n[0].shape);
}

Results encodeOneHot(const Node &n) {
  Builder &b = n.b;
  Tensor x = convert(b, n[0], Element::I64);
  Tensor categories = constantVector(b, Element::I64, n.integers("cats_int64s"));
  Dim count = categories.shape[0];
  if (count == 0)
    refuse("its categories must be numbers");
  return generate(b, Element::F32, x.shape + Shape{count}, {whole(b, findAmong(b, x, categories))},
                  [&](const Point &p) {
                    if (!n.flag("zeros"))
                      b.checkAtRunTime(p[0] < count, "a value is none of its categories");
                    return b.index(p[0]) == p.indices.back();
                  });
}

// One of the attributes whose names are `prefix` and a type.
Tensor listOf(const Node &n, StringRef prefix) {
  auto name = [&](StringRef type) { return (prefix + type).str(); };
  if (n.has(name("tensor")))
    return n.tensor(name("tensor"));
  if (List<StringRef> texts = n.texts(name("strings")); !texts.empty())
    return n.labels().encode(n.b, {texts.size()}, texts);
  return n.has(name("floats")) ? vectorOf(n.b, n.reals(name("floats")))
                               : constantVector(n.b, Element::I64, n.integers(name("int64s")));
}

Tensor defaultOf(const Node &n, Element type) {
  if (n.has("default_tensor"))
    return convert(n.b, reshape(n.b, n.tensor("default_tensor"), {1}), type);
  if (type == Element::Text)
    return n.labels().encode(n.b, {1}, {n.text("default_string")});
  return n.b.filled(type, {1},
                    isFloat(type) ? Scalar(n.real("default_float")) : n.integer("default_int64"));
}

Results encodeLabels(const Node &n) {
  Builder &b = n.b;
  if (n.version < 2)
    refuse("it maps text in this version; export with version 2 of ai.onnx.ml or a later one");
  Tensor keys = listOf(n, "keys_"), values = b.withShape(listOf(n, "values_"), keys.shape);
  return gather(b, concat(b, {values, defaultOf(n, values.type)}, 0), findAmong(b, n[0], keys), 0);
}

Results extractFeatures(const Node &n) {
  Builder &b = n.b;
  Tensor x = asRows(b, n[0]);
  return gather(b, x, reshape(b, n[1], {product(n[1].shape)}), x.rank() - 1);
}

// Each input is cut or padded to its stated number of features.
Results joinFeatures(const Node &n) {
  Builder &b = n.b;
  Integers widths = n.integers("inputdimensions");
  return concat(b, iota(0, n.inputs.size()).map([&](int64_t i) {
    Tensor x = asRows(b, n[i]);
    x = reshape(b, convert(b, x, Element::F32), {x.shape[0], product(x.shape.from(1))});
    return pad(b, x, {0, 0}, {0, b.checkedSize(widths[i]) - x.shape[1]}, 0);
  }),
                1);
}

Results zipMap(const Node &n) {
  Tensor scores = featureRows(n);
  return n.b.withShape(scores, scores.shape.with(1, classesOf(n, "classlabels_int64s").shape[0]));
}

} // namespace

Family featureOperators() {
  return {"Features and labels",
          {mlOperator("ArrayFeatureExtractor", extractFeatures), mlOperator("Binarizer", binarize),
           mlOperator("FeatureVectorizer", joinFeatures), mlOperator("Imputer", impute),
           mlOperator("LabelEncoder", encodeLabels, "From version 2."),
           mlOperator("Normalizer", normalize),
           mlOperator("OneHotEncoder", encodeOneHot, "On numbers."), mlOperator("Scaler", scale),
           mlOperator("ZipMap", zipMap, "Its result is the tensor of scores.")}};
}

} // namespace mlc::importer
