// TfIdfVectorizer.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// How often each row of `grams` occurs in each row of `x`, with equal gaps between its items.
// A run of items is numbered by the last gram that starts with it, or else past them all.
Tensor countGrams(const Node &n, const Tensor &x, const Tensor &grams) {
  Builder &b = n.b;
  int64_t length = grams.shape[1].constant();
  Dim count = grams.shape[0], width = x.shape[1];
  Dim gaps = length == 1 ? 1 : clamp(n.integer("max_skip_count"), 0, width) + 1;
  Tensor runs = b.filled(Element::I64, {x.shape[0], gaps, width}, 0);
  Tensor prefixes = b.filled(Element::I64, {count}, 0);
  for (int64_t i = 0; i < length; ++i) {
    Tensor column = take(b, grams, 1, i), items = findAmong(b, convert(b, x, Element::I64), column);
    auto append = [&](const Point &p) {
      Scalar at = p.indices[2] + (p.indices[1] + 1) * i;
      return p[0] * (count + 1) +
             select(at < width, b.extract(items, {p.indices[0], min(at, width - 1)}), count);
    };
    Tensor longer = elementwise(b, Element::I64, {prefixes, findAmong(b, column, column)},
                                [&](const Point &p) { return p[0] * (count + 1) + p[1]; });
    runs = findAmong(b, generate(b, Element::I64, runs.shape, {whole(b, runs)}, append, {items}),
                     longer);
    prefixes = findAmong(b, longer, longer);
  }
  return scatter(b, b.filled(Element::F32, {x.shape[0], count}, 0),
                 b.filled(Element::F32, runs.shape, 1), {runs}, {0, routine::byPosition},
                 std::plus<>());
}

Results tfIdf(const Node &n) {
  constexpr int64_t kLongestGram = 64;
  Builder &b = n.b;
  Tensor x = asRows(b, n[0]);
  expectRank(x, 2, "its input");
  Integers pool = n.integers("pool_int64s");
  Integers starts = n.integers("ngram_counts") + Integers{pool.size()};
  Integers columns = n.integers("ngram_indexes");
  if (columns.empty() || *llvm::min_element(columns) < 0 || starts.size() > kLongestGram + 1)
    refuse("its ngram_indexes or ngram_counts are out of range");
  Tensors counts;
  for (int64_t length = 1; length < starts.size(); ++length) {
    Integers items = pool.slice(starts[length - 1], starts[length]);
    Tensor grams =
        reshape(b, constantVector(b, Element::I64, items), {items.size() / length, length});
    bool isCounted =
        length >= n.integer("min_gram_length") && length <= n.integer("max_gram_length");
    counts.push_back(isCounted ? countGrams(n, x, grams)
                               : b.filled(Element::F32, {x.shape[0], grams.shape[0]}, 0));
  }
  Tensor all = b.withShape(concat(b, counts, 1), {x.shape[0], columns.size()});
  Tensor targets = constantVector(b, Element::I64, columns);
  Shape shape{x.shape[0], Dim(*llvm::max_element(columns)) + 1};
  llvm::StringRef mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  Tensor weights =
      mode == "TF" || n.reals("weights").empty()
          ? b.filled(Element::F32, {columns.size()}, 1)
          : b.withShape(constantVector(b, Element::F32, n.reals("weights").as<float>()),
                        {columns.size()});
  Tensor values =
      generate(b, Element::F32, all.shape, {whole(b, all), along(b, weights, {1})},
               [&](const Point &p) { return (mode == "IDF" ? min(p[0], 1) : p[0]) * p[1]; });
  Tensor result =
      scatter(b, b.filled(Element::F32, shape, 0), values, {broadcastTo(b, targets, all.shape)},
              {0, routine::byPosition}, std::plus<>());
  return n[0].rank() == 1 ? squeeze(b, result, {0}) : result;
}

} // namespace

Family ngramOperators() { return {"N-grams", {{"TfIdfVectorizer", tfIdf, "On integers."}}}; }

} // namespace mlc::importer
