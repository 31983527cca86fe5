// Operators that sort or select, most of them with a result whose size depends on the data.
#include "frontend/builder/constants.h"
#include "frontend/builder/control.h"
#include "frontend/builder/generic.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/tournament.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// A total order, in which NaN is the largest value.
Scalar isBelow(const Scalar &a, const Scalar &b) { return (a < b) | (isNan(b) & !isNan(a)); }

// Writes the first `count` items of a tournament to `positions`, along `axis` of the line `line`.
Tensor takeInOrder(Builder &b, Tournament &tournament, Dim count, const Tensor &positions,
                   const Scalars &line, int64_t axis) {
  auto step = [&](const Scalar &i, const State &state) {
    Tensor written =
        b.insert(tournament.first(state.tensors[1]), state.tensors[0], line.inserting(axis, i));
    return State{{written, tournament.removeFirst(state.tensors[1])}};
  };
  return repeat(b, count, {{positions, tournament.build()}}, step).tensors[0];
}

Results topK(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  int64_t axis = n.axis(x.rank());
  Dim k = b.checkedSize(n.has(1) ? b.dimOf(b.only(n[1])) : n.integer("k"));
  b.check(lessEqual(k, x.shape[axis]), "k is larger than the axis: {} and {}", {k, x.shape[axis]});
  bool largest = n.integer("largest", 1) != 0;
  Tensor positions =
      update(b, x.shape.without(axis), b.empty(Element::I64, x.shape.with(axis, k)),
             [&](const Scalars &line, const Tensor &result) {
               Tournament tournament(b, x.shape[axis], [&](const Scalar &i, const Scalar &j) {
                 Scalar first = b.extract(x, line.inserting(axis, i));
                 Scalar second = b.extract(x, line.inserting(axis, j));
                 return largest ? isBelow(second, first) : isBelow(first, second);
               });
               return takeInOrder(b, tournament, k, result, line, axis);
             });
  auto read = [&](const Point &p) { return b.extract(x, p.indices.with(axis, p[0])); };
  return {generate(b, x.type, positions.shape, {whole(b, positions)}, read, {x}), positions};
}

// The positions in a vector that hold something other than 0.
Tensor nonzeroPositions(Builder &b, const Tensor &vector) {
  auto step = [&](const Scalar &i, const State &state) {
    const Scalar &count = state.scalars[0];
    return State{{b.insert(i, state.tensors[0], {count})},
                 {count + (b.extract(vector, {i}) != 0).to(Element::Index)}};
  };
  if (vector.elements &&
      llvm::all_of(*vector.elements, [](const Scalar &x) { return x.constant().has_value(); })) {
    Shape positions;
    for (auto [i, x] : llvm::enumerate(*vector.elements))
      if (x.constant() != 0.0)
        positions.push_back(i);
    return b.fromDims(positions);
  }
  State found =
      repeat(b, vector.shape[0], {{b.empty(Element::I64, vector.shape)}, {b.index(0)}}, step);
  return sliceAxis(b, found.tensors[0], 0, 0, max(b.dimOf(found.scalars[0]), 0));
}

Tensor flattened(Builder &b, const Tensor &x) { return reshape(b, x, {product(x.shape)}); }

Results nonZero(const Node &n) {
  Builder &b = n.b;
  Tensor offsets = nonzeroPositions(b, flattened(b, n[0]));
  return generate(b, Element::I64, {n[0].rank(), offsets.shape[0]}, {along(b, offsets, {1})},
                  [&](const Point &p) {
                    Scalars at = delinearize(b.index(p[0]), n[0].shape);
                    Scalar coordinate = b.index(0);
                    for (int64_t axis = 0; axis < at.size(); ++axis)
                      coordinate = select(p.indices[0] == axis, at[axis], coordinate);
                    return coordinate;
                  });
}

Results compress(const Node &n) {
  expectRank(n[1], 1, "the condition");
  Tensor positions = nonzeroPositions(n.b, n[1]);
  return n.has("axis") ? gather(n.b, n[0], positions, n.axis(n[0].rank()))
                       : gather(n.b, flattened(n.b, n[0]), positions, 0);
}

// -1, 0 or 1 as row i of a matrix comes before row j, equals it or comes after it.
Scalar compareRows(Builder &b, const Tensor &rows, const Scalar &i, const Scalar &j) {
  auto step = [&](const Scalar &column, const State &state) {
    Scalar x = b.extract(rows, {i, column});
    Scalar y = b.extract(rows, {j, column});
    const Scalar &order = state.scalars[0];
    return State{
        {},
        {select(order != 0, order, select(isBelow(x, y), -1, isBelow(y, x).to(Element::Index)))}};
  };
  return repeat(b, rows.shape[1], {{}, {b.index(0)}}, step).scalars[0];
}

Tensor sortedOrder(Builder &b, Dim count, Tournament::Order before) {
  Tournament tournament(b, count, std::move(before));
  return takeInOrder(b, tournament, count, b.empty(Element::I64, {count}), {}, 0);
}

Results unique(const Node &n) {
  Builder &b = n.b;
  Tensor x = n.has("axis") ? n[0] : flattened(b, n[0]);
  int64_t axis = n.has("axis") ? n.axis(x.rank()) : 0;
  Dim count = x.shape[axis];
  Tensor rows = reshape(b, moveAxis(b, x, axis, 0), {count, product(x.shape.without(axis))});
  Tensor order = sortedOrder(
      b, count, [&](const Scalar &i, const Scalar &j) { return compareRows(b, rows, i, j) < 0; });

  // Equal rows are now neighbours, the earliest first. Each row is mapped to that one, its leader.
  auto findLeader = [&](const Scalar &i, const State &state) {
    Scalar row = b.index(b.extract(order, {i}));
    Scalar leader =
        select((i > 0) & (compareRows(b, rows, state.scalars[0], row) == 0), state.scalars[0], row);
    Tensor sizes = b.insert(b.extract(state.tensors[1], {leader}) + 1, state.tensors[1], {leader});
    return State{{b.insert(leader, state.tensors[0], {row}), sizes}, {leader}};
  };
  State grouped =
      repeat(b, count,
             {{b.empty(Element::I64, {count}), b.filled(Element::I64, {count}, 0)}, {b.index(0)}},
             findLeader);
  const Tensor &sizes = grouped.tensors[1];
  Tensor leaders = n.flag("sorted")
                       ? gather(b, order, nonzeroPositions(b, gather(b, sizes, order, 0)), 0)
                       : nonzeroPositions(b, sizes);
  Tensor ranks = update(b, leaders.shape, b.empty(Element::I64, {count}),
                        [&](const Scalars &at, const Tensor &result) {
                          return b.insert(at[0], result, {b.extract(leaders, at)});
                        });
  return {gather(b, x, leaders, axis), leaders, gather(b, ranks, grouped.tensors[0], 0),
          gather(b, sizes, leaders, 0)};
}

// Intersection over union of two boxes of one image.
Scalar overlap(const Node &n, const Tensor &boxes, const Scalar &image, const Scalars &pair) {
  Builder &b = n.b;
  Scalar shared = b.scalar(Element::F32, 1);
  Scalars areas(2, shared);
  for (int axis : {0, 1}) {
    Scalars lows;
    Scalars highs;
    for (int k : {0, 1}) {
      Scalar first = b.extract(boxes, {image, pair[k], axis});
      Scalar second = b.extract(boxes, {image, pair[k], axis + 2});
      lows.push_back(n.flag("center_point_box") ? first - second / 2 : min(first, second));
      highs.push_back(n.flag("center_point_box") ? first + second / 2 : max(first, second));
      areas[k] = areas[k] * (highs[k] - lows[k]);
    }
    shared = shared * max(min(highs[0], highs[1]) - max(lows[0], lows[1]), 0);
  }
  return select(shared > 0, shared / (areas[0] + areas[1] - shared), 0);
}

Results nonMaxSuppression(const Node &n) {
  Builder &b = n.b;
  expectRank(n[1], 3, "scores");
  const Tensor &scores = n[1];
  Dim count = scores.shape[2];
  Tensor boxes = b.withShape(n[0], {scores.shape[0], count, 4});
  auto option = [&](int64_t input) {
    return n.has(input) && !n[input].shape.contains(0) ? std::optional(b.only(n[input]))
                                                       : std::nullopt;
  };
  Dim limit = clamp(b.dimOf(option(2).value_or(0)), 0, count);
  Scalar threshold = option(3).value_or(0);
  std::optional<Scalar> leastScore = option(4);

  // The state is the rows selected so far and their number, and within a class also its queue.
  auto selectInClass = [&](const Scalars &group, const State &before) {
    auto score = [&](const Scalar &box) { return b.extract(scores, group + Scalars{box}); };
    Tournament queue(b, count,
                     [&](const Scalar &i, const Scalar &j) { return isBelow(score(j), score(i)); });
    Tensor tree = queue.build(
        [&](const Scalar &box) { return leastScore ? score(box) > *leastScore : box >= 0; });
    const Scalar &first = before.scalars[0];
    auto consider = [&](const State &state) {
      Scalar box = queue.first(state.tensors[1]);
      const Scalar &next = state.scalars[0];
      auto compare = [&](const Scalar &i, const State &clear) {
        Scalar other = b.extract(state.tensors[0], {first + i, 2});
        return State{{},
                     {clear.scalars[0] & !(overlap(n, boxes, group[0], {box, other}) > threshold)}};
      };
      Scalar isKept =
          repeat(b, next - first, {{}, {b.scalar(Element::Bool, 1)}}, compare).scalars[0];
      // A row that is not kept is overwritten by the next.
      Tensor rows = state.tensors[0];
      for (auto [column, value] : llvm::enumerate(group + Scalars{box}))
        rows = b.insert(value, rows, {next, column});
      return State{{rows, queue.removeFirst(state.tensors[1])}, {next + isKept.to(Element::Index)}};
    };
    auto hasMore = [&](const State &state) {
      return (queue.first(state.tensors[1]) >= 0) & (state.scalars[0] - first < limit);
    };
    return repeatWhile(b, {{before.tensors[0], tree}, before.scalars}, hasMore, consider);
  };
  Shape groups = scores.shape.first(2);
  State selected =
      forEach(b, groups, {{b.empty(Element::I64, {product(groups) * limit, 3})}, {b.index(0)}},
              selectInClass);
  return sliceAxis(b, selected.tensors[0], 0, 0, max(b.dimOf(selected.scalars[0]), 0));
}

// How often each row of `grams` occurs in each row of `x`, with equal gaps between its items.
Tensor countGrams(const Node &n, const Tensor &x, const Tensor &grams) {
  Builder &b = n.b;
  int64_t length = grams.shape[1].constant();
  Dim width = x.shape[1];
  Dim gaps = length == 1 ? 1 : clamp(n.integer("max_skip_count"), 0, width) + 1;
  auto addMatch = [&](const Point &p) {
    Scalar matches = b.scalar(Element::Bool, 1);
    for (int64_t i = 0; i < length; ++i) {
      Scalar at = p.indices[3] + (p.indices[2] + 1) * i;
      Scalar item = b.extract(x, {p.indices[0], min(at, width - 1)}).to(Element::I64);
      matches = matches & (at < width) & (item == b.extract(grams, {p.indices[1], i}));
    }
    return p.accumulator + matches.to(Element::F32);
  };
  return accumulate(b, b.scalar(Element::F32, 0), {x.shape[0], grams.shape[0]}, {gaps, width}, {},
                    addMatch, {x, grams});
}

Results tfIdf(const Node &n) {
  constexpr int64_t kLongestGram = 64;
  Builder &b = n.b;
  Tensor x = n[0].rank() == 1 ? unsqueeze(b, n[0], {0}) : n[0];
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
  Tensor result = update(
      b, all.shape, b.filled(Element::F32, shape, 0), [&](const Scalars &at, const Tensor &sums) {
        Scalar count = mode == "IDF" ? min(b.extract(all, at), 1) : b.extract(all, at);
        Scalars cell{at[0], b.extract(targets, {at[1]})};
        return b.insert(b.extract(sums, cell) + count * b.extract(weights, {at[1]}), sums, cell);
      });
  return n[0].rank() == 1 ? squeeze(b, result, {0}) : result;
}

} // namespace

Family searchOperators() {
  return {"Sorting and selection",
          {
              {"Compress", compress},
              {"NonMaxSuppression", nonMaxSuppression},
              {"NonZero", nonZero},
              {"TfIdfVectorizer", tfIdf, "On integers."},
              {"TopK", topK},
              {"Unique", unique},
          }};
}

} // namespace mlc::importer
