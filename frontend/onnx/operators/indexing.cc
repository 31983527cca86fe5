// Slices, pads and gathers.
#include "frontend/onnx/operators/indexing.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// A list input whose length follows from the others, even if its own shape does not say.
Shape listOf(const Node &n, llvm::StringRef attribute, int64_t input, int64_t length) {
  if (n.has(input))
    return n.b.dimsOf(n[input].rank() == 0 && length == 1 ? n[input]
                                                          : n.b.withShape(n[input], {length}));
  Shape list = n.integers(attribute).as<Dim>();
  if (list.size() != length)
    mismatch("its " + attribute + " must have " + llvm::Twine(length) + " entries");
  return list;
}

Results sliceAxes(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  std::optional<Integers> given = n.axes(3);
  Integers axes =
      checkedAxes(given ? *given : iota(0, n.list("starts", 1).value_or(Shape()).size()), x.rank());
  Shape firsts = listOf(n, "starts", 1, axes.size());
  Shape ends = listOf(n, "ends", 2, axes.size());
  Shape strides = n.has(4) ? listOf(n, "steps", 4, axes.size()) : Shape(axes.size(), 1);
  Shape starts(x.rank(), 0);
  Shape steps(x.rank(), 1);
  Shape sizes = x.shape;
  for (int64_t i = 0; i < axes.size(); ++i) {
    Dim length = x.shape[axes[i]];
    Dim step = clamp(strides[i], -kMaxElements, kMaxElements);
    b.check(negation(equal(step, 0)), "a step is 0");
    Dim backwards = less(step, 0);
    auto position = [&](Dim index, Dim lowest) {
      Dim fromEnd = max(max(index, -(int64_t{1} << 62)) + length, lowest);
      return min(select(less(index, 0), fromEnd, index), length - backwards);
    };
    Dim start = position(firsts[i], 0);
    Dim end = position(ends[i], -backwards);
    sizes[axes[i]] = max(ceilDiv(select(backwards, start - end, end - start), max(step, -step)), 0);
    starts[axes[i]] = max(start, 0);
    steps[axes[i]] = step;
  }
  return slice(b, x, starts, sizes, steps);
}

// The position in an axis of `length` that the padded position `i` repeats.
Scalar borderIndex(llvm::StringRef mode, const Scalar &i, Dim length, Dim reach) {
  if (mode == "edge")
    return clamp(i, 0, length - 1);
  if (mode == "wrap")
    return floorMod(i, max(length, 1));
  // One reflection at each end is enough for the usual short pads, and needs no division.
  Dim period = 2 * (length - 1);
  Scalar folded = less(reach, length) == 1 ? abs(i) : abs(i) % max(period, 1);
  return min(folded, period - folded);
}

Results padAxes(const Node &n) {
  Builder &b = n.b;
  const Tensor &x = n[0];
  Integers axes = checkedAxes(n.axes(3).value_or(iota(0, x.rank())), x.rank());
  Shape amounts = listOf(n, "pads", 1, 2 * axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (Dim amount : amounts)
    b.checkSummand(amount, "a pad");
  for (int64_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  llvm::StringRef mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    bool hasValue = n.has(2) && !n[2].shape.contains(0);
    return pad(b, x, before, after,
               hasValue ? b.only(n[2]) : Scalar(n.has("value") ? n.real("value") : 0));
  }
  auto cropping = [](const Shape &sides) {
    return sides.map([](Dim side) { return min(side, 0); });
  };
  Tensor kept = pad(b, x, cropping(before), cropping(after), 0);
  Shape shape = kept.shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    shape[i] = shape[i] + max(before[i], 0) + max(after[i], 0);
    b.check(either(less(0, kept.shape[i]), equal(shape[i], kept.shape[i])),
            "an empty axis has no border to repeat up to size {}", {shape[i]});
  }
  auto read = [&](const Point &p) {
    Scalars at = p.indices;
    for (int64_t i = 0; i < x.rank(); ++i)
      if (shape[i] != kept.shape[i])
        at[i] =
            borderIndex(mode, at[i] - max(before[i], 0), kept.shape[i], max(before[i], after[i]));
    return b.extract(kept, at);
  };
  return generate(b, x.type, shape, {}, read, {kept});
}

Results gatherSlices(const Node &n) { return gather(n.b, n[0], n[1], n.axis(n[0].rank())); }

Results gatherElements(const Node &n) {
  Builder &b = n.b;
  int64_t axis = elementsAxis(n);
  auto read = [&](const Point &p) {
    return b.extract(n[0], p.indices.with(axis, b.checkedIndex(p[0], n[0].shape[axis])));
  };
  return generate(b, n[0].type, n[1].shape, {whole(b, n[1])}, read, {n[0]});
}

Results gatherTuples(const Node &n) {
  Builder &b = n.b;
  int64_t batch = n.integer("batch_dims", 0);
  Shape outer = n[1].shape.first(n[1].rank() - 1);
  Tensor data = b.withShape(n[0], outer.first(batch) + n[0].shape.from(batch));
  int64_t length = tupleLength(n, data.rank() - batch);
  List<Access> coordinates =
      iota(0, length).map([&](int64_t i) { return whole(b, take(b, n[1], outer.size(), i)); });
  auto read = [&](const Point &p) {
    Scalars at = p.indices.first(batch);
    for (int64_t i = 0; i < length; ++i)
      at.push_back(b.checkedIndex(p[i], data.shape[batch + i]));
    return b.extract(data, at + p.indices.from(outer.size()));
  };
  return generate(b, data.type, outer + data.shape.from(batch + length), coordinates, read, {data});
}

Results reverseSequence(const Node &n) {
  Builder &b = n.b;
  Integers axes = checkedAxes({n.integer("time_axis"), n.integer("batch_axis")}, n[0].rank());
  auto read = [&](const Point &p) {
    Scalar length = b.index(p[0]);
    Dim limit = n[0].shape[axes[0]];
    b.checkAtRunTime(isWithin(length, limit + 1), "a sequence length is out of range");
    length = min(length, limit);
    const Scalar &time = p.indices[axes[0]];
    return b.extract(n[0], p.indices.with(axes[0], select(time < length, length - 1 - time, time)));
  };
  return generate(b, n[0].type, n[0].shape, {along(b, n[1], {axes[1]})}, read, {n[0]});
}

Results triangle(const Node &n) {
  Builder &b = n.b;
  int64_t rank = n[0].rank();
  Scalar diagonal = b.index(n.has(1) ? b.only(n[1]) : 0);
  return generate(b, n[0].type, n[0].shape, {whole(b, n[0])}, [&](const Point &p) {
    Scalar offset = p.indices[rank - 1] - p.indices[rank - 2];
    return select(n.flag("upper") ? offset >= diagonal : offset <= diagonal, p[0], 0);
  });
}

} // namespace

int64_t elementsAxis(const Node &n) {
  expectRank(n[1], n[0].rank(), "indices");
  int64_t axis = n.axis(n[0].rank());
  for (int64_t i = 0; i < n[0].rank(); ++i)
    if (i != axis)
      n.b.check(lessEqual(n[1].shape[i], n[0].shape[i]),
                "indices is larger than data in axis {}: {} and {}",
                {i, n[1].shape[i], n[0].shape[i]});
  return axis;
}

int64_t tupleLength(const Node &n, int64_t available) {
  int64_t length = n.b.constant(n[1].shape.back(), "the last size of its indices");
  if (length > available)
    mismatch("its indices have more coordinates than its data has axes");
  return length;
}

Family indexingOperators() {
  return {"Indexing",
          {
              {"CenterCropPad", byFunctionBody},
              {"Gather", gatherSlices},
              {"GatherElements", gatherElements},
              {"GatherND", gatherTuples},
              {"Pad", padAxes, "Binds `axes`."},
              {"ReverseSequence", reverseSequence},
              {"Slice", sliceAxes, "Binds `axes`."},
              {"Trilu", triangle},
          }};
}

} // namespace mlc::importer
