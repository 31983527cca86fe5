// Operators that sort or select, most of them with a result whose size depends on the data.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/control.h"
#include "frontend/builder/generic.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/builder/routines.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

Tensor sortedPositions(Builder &b, const Tensor &x, int64_t axis, Dim count, bool largestFirst) {
  return sortedPositions(b, {x}, axis, count, [&](const Scalars &first, const Scalars &second) {
    return largestFirst ? isBelow(second[0], first[0]) : isBelow(first[0], second[0]);
  });
}

Results topK(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  int64_t axis = n.axis(x.rank());
  Dim k = b.checkedSize(n.has(1) ? b.dimOf(b.only(n[1])) : n.integer("k"));
  b.check(lessEqual(k, x.shape[axis]), "k is larger than the axis: {} and {}", {k, x.shape[axis]});
  Tensor positions = sortedPositions(b, x, axis, k, n.integer("largest", 1) != 0);
  return {takeAlong(b, x, positions, axis), positions};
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

// Sorting by each column in turn, from the last, orders the rows. Equal ones keep their order.
Tensor orderOfRows(Builder &b, const Tensor &rows) {
  Dim count = rows.shape[0];
  Tensor start = positionsBelow(b, count);
  return update(b, {rows.shape[1]}, start, [&](const Scalars &at, const Tensor &order) {
    Tensor column = takeAlong(b, take(b, rows, 1, rows.shape[1] - 1 - b.dimOf(at[0])), order, 0);
    return takeAlong(b, order, sortedPositions(b, column, 0, count, /*largestFirst=*/false), 0);
  });
}

// For each place in `order`, whether its row differs from the one before.
Tensor findChanges(Builder &b, const Tensor &rows, const Tensor &order) {
  auto differs = [&](const Point &p) {
    auto at = [&](const Scalar &place) {
      return b.extract(rows, {b.extract(order, {place}), p.indices[1]});
    };
    Scalar own = at(p.indices[0]), previous = at(max(p.indices[0] - 1, 0));
    return p.accumulator | isBelow(own, previous) | isBelow(previous, own);
  };
  Tensor changes = accumulate(b, b.scalar(Element::Bool, 0), order.shape, {rows.shape[1]}, {},
                              differs, {rows, order});
  return generate(b, Element::Bool, order.shape, {whole(b, changes)},
                  [](const Point &p) { return p[0] | (p.indices[0] == 0); });
}

// The vector that has `values[i]` at `positions[i]`, or their sum where a position repeats.
Tensor addUpAt(Builder &b, Dim size, const Tensor &positions, const Tensor &values) {
  return scatter(b, b.filled(Element::I64, {size}, 0), values, {positions}, {routine::byPosition},
                 std::plus<>());
}

Results unique(const Node &n) {
  Builder &b = n.b;
  Tensor x = n.has("axis") ? n[0] : flattened(b, n[0]);
  int64_t axis = n.has("axis") ? n.axis(x.rank()) : 0;
  Dim count = x.shape[axis];
  Tensor rows = reshape(b, moveAxis(b, x, axis, 0), {count, product(x.shape.without(axis))});
  Tensor order = orderOfRows(b, rows), changes = findChanges(b, rows, order);

  // Equal rows are now neighbours, the earliest first. They make a set, and that one is its leader.
  Tensor sets = scan(b, Element::I64, {changes}, 0, /*reverses=*/false,
                     {b.scalar(Element::I64, -1)}, [](const Scalars &last, const Scalars &isNew) {
                       return Scalars(2, last[0] + isNew[0].to(Element::I64));
                     });
  Tensor leaders = takeAlong(b, order, nonzeroPositions(b, changes), 0);
  Dim found = leaders.shape[0];
  if (!n.flag("sorted")) {
    Tensor byLeader = sortedPositions(b, leaders, 0, found, /*largestFirst=*/false);
    Tensor numbers = positionsBelow(b, found);
    sets = takeAlong(b, addUpAt(b, found, byLeader, numbers), sets, 0);
    leaders = takeAlong(b, leaders, byLeader, 0);
  }
  return {gather(b, x, leaders, axis), leaders, addUpAt(b, count, order, sets),
          addUpAt(b, found, sets, b.filled(Element::I64, {count}, 1))};
}

// Intersection over union of two boxes, each given by its four numbers.
Scalar overlap(const Node &n, const List<Scalars> &boxes) {
  Scalar shared = n.b.scalar(Element::F32, 1);
  Scalars areas(2, shared);
  for (int axis : {0, 1}) {
    Scalars lows;
    Scalars highs;
    for (int k : {0, 1}) {
      const Scalar &first = boxes[k][axis], &second = boxes[k][axis + 2];
      lows.push_back(n.flag("center_point_box") ? first - second / 2 : min(first, second));
      highs.push_back(n.flag("center_point_box") ? first + second / 2 : max(first, second));
      areas[k] = areas[k] * (highs[k] - lows[k]);
    }
    shared = shared * max(min(highs[0], highs[1]) - max(lows[0], lows[1]), 0);
  }
  return select(shared > 0, shared / (areas[0] + areas[1] - shared), 0);
}

// Each class of each image is a row, of which only the boxes with a high enough score are sorted.
Results nonMaxSuppression(const Node &n) {
  Builder &b = n.b;
  expectRank(n[1], 3, "scores");
  Dim classes = n[1].shape[1], count = n[1].shape[2], rows = n[1].shape[0] * classes;
  Tensor boxes = b.withShape(n[0], {n[1].shape[0], count, 4});
  auto option = [&](int64_t input) {
    return n.has(input) && !n[input].shape.contains(0) ? std::optional(b.only(n[input]))
                                                       : std::nullopt;
  };
  Dim limit = clamp(b.dimOf(option(2).value_or(0)), 0, count), most = count;
  Scalar threshold = option(3).value_or(0);
  Tensor scores = reshape(b, n[1], {rows, count}), counts = b.filled(Element::I64, {rows}, count);
  if (std::optional<Scalar> least = option(4)) {
    counts = Reduction(b, scores.shape, {1})
                 .reduce(b.scalar(Element::I64, 0), scores, {}, [&](const Point &p) {
                   return p.accumulator + (p[0] > *least).to(Element::I64);
                 });
    most = clamp(b.dimOf(b.only(Reduction(b, {rows}, {0}).extreme(counts, /*largest=*/true))), 0,
                 count);
    scores = generate(b, scores.type, scores.shape, {whole(b, scores)}, [&](const Point &p) {
      return select(p[0] > *least, p[0], lowest(b, scores.type));
    });
  }
  Tensor order = sortedPositions(b, scores, 1, most, /*largestFirst=*/true);
  Tensors corners = iota(0, 4).map([&](int64_t corner) {
    auto read = [&](const Point &p) {
      return b.extract(boxes, {p.indices[0] / max(classes, 1), p[0], corner});
    };
    return generate(b, boxes.type, order.shape, {whole(b, order)}, read, {boxes});
  });
  Tensor areKept = suppress(b, limit, counts, corners, [&](const Scalars &x, const Scalars &y) {
    return overlap(n, {x, y}) > threshold;
  });
  Tensor kept = nonzeroPositions(b, flattened(b, areKept));
  auto describeBox = [&](const Point &p) {
    Scalars at = delinearize(b.index(p[0]), {n[1].shape[0], classes, most});
    Scalar box = b.index(b.extract(order, {at[0] * classes + at[1], at[2]}));
    return select(p.indices[1] == 0, at[0], select(p.indices[1] == 1, at[1], box));
  };
  return generate(b, Element::I64, {kept.shape[0], 3}, {along(b, kept, {0})}, describeBox, {order});
}

} // namespace

Family searchOperators() {
  return {"Sorting and selection",
          {
              {"Compress", compress},
              {"NonMaxSuppression", nonMaxSuppression},
              {"NonZero", nonZero},
              {"TopK", topK},
              {"Unique", unique},
          }};
}

} // namespace mlc::importer
