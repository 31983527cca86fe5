// Operators that read an image at places that the data decides.
#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/interpolation.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/windows.h"

#include <numeric>

namespace mlc::importer {
namespace {

// A position on one axis, which may lie outside it, and its share in a sample.
struct Tap {
  Scalar index;
  Scalar weight;
};

using Taps = List<Tap>;

Taps linearTaps(const Scalar &place) {
  Scalar low = floor(place);
  Scalar index = low.to(Element::Index);
  return {{index, 1 - (place - low)}, {index + 1, place - low}};
}

// The weighted element for each combination of taps on the last axes. Outside, the image is 0.
Scalars weightedElements(Builder &b, const Tensor &image, const Scalars &leading,
                         const List<Taps> &axes) {
  if (axes.empty())
    return {b.extract(image, leading)};
  Dim size = image.shape[leading.size()];
  Scalars terms;
  for (const Tap &tap : axes[0]) {
    Scalar inside = isWithin(tap.index, size);
    for (const Scalar &term :
         weightedElements(b, image, leading + Scalars{select(inside, tap.index, 0)}, axes.from(1)))
      terms.push_back(select(inside, term.to(tap.weight.type()) * tap.weight, 0));
  }
  return terms;
}

Scalar sample(Builder &b, const Tensor &image, const Scalars &leading, const List<Taps> &axes) {
  Scalars terms = weightedElements(b, image, leading, axes);
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
}

// Each sample is unrolled, which takes up to 4 to the power of the rank reads.
void checkImage(Builder &b, const Tensor &image) {
  if (image.rank() < 3 || image.rank() > 6)
    mismatch("its image must have 1 to 4 spatial axes");
  b.check(less(0, product(image.shape.from(2))), "its image is empty: " + placeholders(image.shape),
          image.shape);
}

Scalar reflect(const Scalar &x, const Scalar &low, const Scalar &high) {
  Scalar period = 2 * (high - low);
  Scalar distance = abs(x - low);
  Scalar folded = distance - floor(distance / period) * period;
  return select(period > 0, low + min(folded, period - folded), low);
}

Taps gridTaps(const Node &n, const Scalar &coordinate, Dim length) {
  llvm::StringRef mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  llvm::StringRef padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  Scalar size = n.b.scalar(coordinate.type(), length);
  Scalar margin = n.b.scalar(coordinate.type(), n.flag("align_corners") ? 0 : 0.5);
  auto bringInside = [&](const Scalar &x) {
    if (padding == "zeros")
      return x;
    return clamp(padding == "border" ? x : reflect(x, -margin, size - 1 + margin), 0, size - 1);
  };
  Scalar place = n.flag("align_corners") ? (coordinate + 1) / 2 * (size - 1)
                                         : ((coordinate + 1) * size - 1) / 2;
  if (mode == "nearest")
    return {{roundEven(bringInside(place)).to(Element::Index), n.b.scalar(place.type(), 1)}};
  if (mode.ends_with("linear"))
    return linearTaps(bringInside(place));
  return iota(-1, 3).map([&](int64_t offset) {
    Scalar tap = floor(place) + offset;
    return Tap{roundEven(bringInside(tap)).to(Element::Index),
               cubicWeight(abs(tap - place), -0.75)};
  });
}

Results gridSample(const Node &n) {
  Builder &b = n.b;
  const Tensor &image = n[0];
  checkImage(b, image);
  expectRank(n[1], image.rank(), "the grid");
  int64_t rank = image.rank() - 2;
  Shape output = n[1].shape.slice(1, 1 + rank);
  Tensor grid = b.withShape(n[1], Shape{image.shape[0]} + output + Shape{rank});
  // The grid lists x first, which is the image's last axis.
  List<Access> coordinates = iota(0, rank).map([&](int64_t i) {
    return along(b, take(b, grid, 1 + rank, rank - 1 - i), iota(0, 2 + rank).without(1));
  });
  auto read = [&](const Point &p) {
    return sample(b, image, p.indices.first(2), iota(0, rank).map([&](int64_t i) {
      return gridTaps(n, p[i], image.shape[2 + i]);
    }));
  };
  return generate(b, image.type, image.shape.first(2) + output, coordinates, read, {image});
}

// Samples what each tap of each window reads, which leaves a product of matrices.
Results deformableConvolution(const Node &n) {
  Builder &b = n.b;
  const Tensor &image = n[0];
  checkImage(b, image);
  Window w = convolutionWindow(n, image, n[1]);
  int64_t rank = w.rank();
  int64_t groups = n.count("group");
  Dim batch = image.shape[0];
  Shape fields{batch, n.count("offset_group"), product(w.kernel)};
  Shape shape = fields.inserting(2, floorDiv(image.shape[1], fields[1])) + w.output;
  b.unify(shape[1] * shape[2], image.shape[1]);
  Integers own = iota(0, shape.size()).without(2);
  Tensor offsets =
      reshape(b, b.withShape(n[2], Shape{batch, fields[1] * fields[2] * rank} + w.output),
              fields + Shape{rank} + w.output);
  List<Access> inputs =
      iota(0, rank).map([&](int64_t i) { return along(b, take(b, offsets, 3, i), own); });
  if (n.has(4))
    inputs.push_back(
        along(b,
              reshape(b, b.withShape(n[4], Shape{batch, fields[1] * fields[2]} + w.output),
                      fields + w.output),
              own));
  auto read = [&](const Point &p) {
    Scalars taps = delinearize(p.indices[3], w.kernel);
    Scalar value =
        sample(b, image, {p.indices[0], p.indices[1] * shape[2] + p.indices[2]},
               iota(0, rank).map([&](int64_t i) {
                 return linearTaps(w.position(i, p.indices[4 + i], taps[i]).to(p[i].type()) + p[i]);
               }));
    return n.has(4) ? value * p[rank] : value;
  };
  Dim depth = b.resolve(n[1].shape[1]) * fields[2];
  Tensor columns = reshape(b, generate(b, image.type, shape, inputs, read, {image}),
                           {batch, groups, depth, product(w.output)});
  Tensor weights = reshape(b, n[1], {groups, floorDiv(n[1].shape[0], groups), depth});
  return addBias(n, reshape(b, matmul(b, weights, columns), Shape{batch, n[1].shape[0]} + w.output),
                 3, image.type);
}

// Calls `bin` for each cell of each region's grid, in each channel.
Tensor poolRegions(const Node &n, const Shape &grid,
                   llvm::function_ref<Scalar(const Scalars &)> bin) {
  expectRank(n[0], 4, "its image");
  checkImage(n.b, n[0]);
  Shape shape = Shape{n[1].shape[0], n[0].shape[1]} + grid;
  return update(
      n.b, shape, n.b.empty(n[0].type, shape),
      [&](const Scalars &at, const Tensor &result) { return n.b.insert(bin(at), result, at); });
}

// Folds `element` over a rectangle of counts[0] by counts[1].
Scalar foldRectangle(Builder &b, const Scalars &counts, const Scalar &initial,
                     llvm::function_ref<Scalar(const Scalars &, const Scalar &)> element) {
  auto step = [&](const Scalars &at, const State &state) {
    return State{{}, {element(at, state.scalars[0])}};
  };
  return forEach(b, counts.map([&](const Scalar &count) { return b.dimOf(count); }),
                 {{}, {initial}}, step)
      .scalars[0];
}

Results roiAlign(const Node &n) {
  // Bounds the work for a region that is absurdly large.
  constexpr int64_t kMaxSamples = 1 << 14;
  Builder &b = n.b;
  Tensor regions = b.withShape(n[1], {n[1].shape[0], 4});
  Tensor images = b.withShape(n[2], {n[1].shape[0]});
  bool isCentred = n.choice("coordinate_transformation_mode",
                            {"output_half_pixel", "half_pixel"}) == "half_pixel";
  bool averages = n.choice("mode", {"avg", "max"}) == "avg";
  Shape grid{n.integer("output_height"), n.integer("output_width")};
  return poolRegions(n, grid, [&](const Scalars &at) {
    Scalars starts;
    Scalars bins;
    Scalars counts;
    for (int axis : {0, 1}) {
      auto edge = [&](int which) {
        return b.extract(regions, {at[0], which - axis}) * n.real("spatial_scale");
      };
      Scalar extent = edge(3) - edge(1);
      Scalar bin = (isCentred ? extent : max(extent, 1)) / grid[axis];
      Scalar count = n.integer("sampling_ratio") > 0 ? b.index(n.integer("sampling_ratio"))
                                                     : b.index(ceil(bin));
      b.checkAtRunTime(count <= kMaxSamples, "a bin has too many samples");
      counts.push_back(max(count, 0));
      starts.push_back(edge(1) - (isCentred ? 0.5 : 0) + at[2 + axis].to(bin.type()) * bin);
      bins.push_back(bin);
    }
    Scalars leading{b.checkedIndex(b.extract(images, {at[0]}), n[0].shape[0]), at[1]};
    Element type = starts[0].type();
    auto addSample = [&](const Scalars &point, Scalar result) {
      List<Taps> axes = iota(0, 2).map([&](int64_t axis) {
        Scalar place =
            starts[axis] + (point[axis].to(type) + 0.5) * bins[axis] / counts[axis].to(type);
        Dim size = n[0].shape[2 + axis];
        return linearTaps(select((place < -1) | (place > size), -2, clamp(place, 0, size - 1)));
      });
      for (const Scalar &term : weightedElements(b, n[0], leading, axes))
        result = averages ? result + term.to(Element::F64) : max(result, term);
      return result;
    };
    Scalar total = counts[0] * counts[1];
    Scalar result =
        foldRectangle(b, counts, averages ? b.scalar(Element::F64, 0) : lowest(b, type), addSample);
    return select(total == 0, 0, averages ? result / total.to(Element::F64) : result);
  });
}

Results maxRoiPool(const Node &n) {
  Builder &b = n.b;
  Tensor regions = b.withShape(n[1], {n[1].shape[0], 5});
  Shape grid = n.integers("pooled_shape").as<Dim>().first(2);
  return poolRegions(n, grid, [&](const Scalars &at) {
    Scalars starts;
    Scalars counts;
    for (int axis : {0, 1}) {
      auto edge = [&](int which) {
        return mathFunction("round",
                            b.extract(regions, {at[0], which - axis}) * n.real("spatial_scale"));
      };
      Scalar bin = max(edge(4) - edge(2) + 1, 1) / grid[axis];
      Scalar cell = at[2 + axis].to(bin.type());
      auto bound = [&](const Scalar &offset) {
        return clamp(b.index(edge(2) + offset), 0, n[0].shape[2 + axis]);
      };
      starts.push_back(bound(floor(cell * bin)));
      counts.push_back(max(bound(ceil((cell + 1) * bin)) - starts.back(), 0));
    }
    Scalar image = b.checkedIndex(b.extract(regions, {at[0], 0}), n[0].shape[0]);
    Scalar result = foldRectangle(
        b, counts, lowest(b, n[0].type), [&](const Scalars &point, const Scalar &best) {
          return max(best,
                     b.extract(n[0], {image, at[1], starts[0] + point[0], starts[1] + point[1]}));
        });
    return select(counts[0] * counts[1] == 0, 0, result);
  });
}

} // namespace

Family samplingOperators() {
  return {"Sampling",
          {
              {"AffineGrid", byFunctionBody},
              {"DeformConv", deformableConvolution},
              {"GridSample", gridSample, "Up to 4 spatial axes."},
              {"MaxRoiPool", maxRoiPool},
              {"RoiAlign", roiAlign},
          }};
}

} // namespace mlc::importer
