// Resize and Upsample. Where to read, and with what weight, is tabulated for each axis, so that the
// loop over the image only loads and multiplies.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/interpolation.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

// One resized axis. The Scalars are doubles.
struct Axis {
  int64_t position;
  Dim input;
  Dim output;
  // The scale is a ratio, so that a position that should be whole is computed exactly.
  Scalar numerator;
  Scalar denominator;
  // The region of interest, as shares of the input.
  Scalar start;
  Scalar end;
};

// The nearest float, as a double.
Scalar roundedToFloat(const Scalar &x) { return x.to(Element::F32).to(Element::F64); }

class Resizer {
public:
  explicit Resizer(const Node &n)
      : n(n), b(n.b), mode(n.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        transform(
            n.choice("coordinate_transformation_mode",
                     {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                      "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"})) {}

  Tensor run() {
    List<Axis> axes = readAxes();
    keepUnresized(axes);
    llvm::erase_if(axes, [&](const Axis &axis) { return isUnchanged(axis); });
    for (const Axis &axis : axes)
      b.check(either(less(0, axis.input), equal(axis.output, 0)),
              "an empty axis cannot be resized to {}", {axis.output});
    Tensor result = n[0];
    if (mode == "nearest") {
      result = nearest(axes);
    } else {
      for (const Axis &axis : inCheapestOrder(axes))
        result = n.flag("antialias") ? filter(result, axis) : interpolate(result, axis);
      result = roundToInputType(result);
    }
    return crops() ? extrapolate(result, axes) : result;
  }

private:
  [[nodiscard]] bool crops() const { return transform == "tf_crop_and_resize"; }
  [[nodiscard]] bool hasSizes() const { return n.has(3) && !n[3].shape.contains(0); }
  Scalar real(const Scalar &x) { return b.scalar(Element::F64, x); }

  Scalars readList(int64_t input, int64_t length) {
    return b.elementsOf(b.withShape(n[input], {length})).map([&](const Scalar &x) {
      return real(x);
    });
  }

  List<Axis> readAxes() {
    Integers positions = checkedAxes(n.integers("axes", iota(0, n[0].rank())), n[0].rank());
    int64_t count = positions.size();
    List<Axis> axes = positions.map([&](int64_t position) {
      return Axis{position, n[0].shape[position], {}, real(1), real(1), real(0), real(1)};
    });
    if (crops() && n.has(1) && !n[1].shape.contains(0)) {
      Scalars roi = readList(1, 2 * count);
      for (int64_t i = 0; i < count; ++i)
        std::tie(axes[i].start, axes[i].end) = std::pair(roi[i], roi[count + i]);
    }
    if (hasSizes())
      applySizes(axes, b.dimsOf(b.withShape(n[3], {count})));
    else if (n.has("scales"))
      applyScales(axes, n.reals("scales").map([&](double scale) { return real(scale); }));
    else
      applyScales(axes, readList(n.version < 11 ? 1 : 2, count));
    return axes;
  }

  void applyScales(List<Axis> &axes, const Scalars &scales) {
    for (int64_t i = 0; i < axes.size(); ++i) {
      Axis &axis = axes[i];
      axis.numerator = scales[i];
      std::optional<double> scale = scales[i].constant();
      if (scale && !(*scale > 0 && *scale < 0x1p31))
        refuse("a scale is out of range");
      b.checkAtRunTime(scales[i] > 0, "a scale is not positive");
      // Whole factors keep a size symbolic. Others are rounded as floats, so that 10 * 0.7f is 7.
      if (scale && *scale == std::floor(*scale))
        axis.output = axis.input * static_cast<int64_t>(*scale);
      else if (scale == 0.5 || scale == 0.25)
        axis.output = floorDiv(axis.input, scale == 0.5 ? 2 : 4);
      else
        axis.output = max(b.dimOf(scales[i].to(Element::F32) * axis.input), 0);
    }
  }

  void applySizes(List<Axis> &axes, const Shape &sizes) {
    for (int64_t i = 0; i < axes.size(); ++i) {
      axes[i].output = b.checkedSize(sizes[i]);
      if (axes[i].output != axes[i].input) {
        axes[i].numerator = real(axes[i].output);
        axes[i].denominator = real(axes[i].input);
      }
    }
    llvm::StringRef policy =
        n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == "stretch" || axes.empty())
      return;
    Scalar numerator = axes[0].numerator;
    Scalar denominator = axes[0].denominator;
    for (const Axis &axis : axes.from(1)) {
      Scalar isSmaller = axis.numerator * denominator < numerator * axis.denominator;
      Scalar decides = policy == "not_larger" ? isSmaller : !isSmaller;
      numerator = select(decides, axis.numerator, numerator);
      denominator = select(decides, axis.denominator, denominator);
    }
    for (Axis &axis : axes) {
      axis.numerator = numerator;
      axis.denominator = denominator;
      axis.output = max(b.dimOf(numerator * axis.input / denominator + 0.5), 0);
    }
  }

  // A scale a little above 1 may add no element. PyTorch and ONNX Runtime then both copy the input:
  // with antialiasing along each such axis, and otherwise if no axis changes its size. PyTorch's
  // plain cubic mode does not.
  void keepUnresized(List<Axis> &axes) {
    if (hasSizes() || (mode == "cubic" && !n.flag("antialias")))
      return;
    Dim noneChanges = 1;
    for (const Axis &axis : axes)
      noneChanges = both(noneChanges, equal(axis.output, axis.input));
    for (Axis &axis : axes) {
      std::optional<double> scale = axis.numerator.constant();
      if (scale && (*scale <= 1 || *scale >= 2))
        continue;
      Dim copies = n.flag("antialias") ? equal(axis.output, axis.input) : noneChanges;
      axis.numerator = select(b.scalar(Element::Bool, copies), 1, axis.numerator);
    }
  }

  [[nodiscard]] bool isUnchanged(const Axis &axis) const {
    return axis.output == axis.input && (axis.numerator / axis.denominator).constant() == 1.0 &&
           axis.start.constant() == 0.0 && axis.end.constant() == 1.0;
  }

  // Each pass reads what the one before it wrote, and that along the last axis costs most for each
  // element. So the axes that shrink come first, and those that grow after the last.
  List<Axis> inCheapestOrder(List<Axis> axes) const {
    auto turn = [&](const Axis &axis) {
      if (axis.position == n[0].rank() - 1)
        return 1;
      return (axis.numerator / axis.denominator).constant().value_or(1) < 1 ? 0 : 2;
    };
    std::ranges::sort(axes, {},
                      [&](const Axis &axis) { return std::pair(turn(axis), axis.position); });
    return axes;
  }

  // x / scale. PyTorch and ONNX Runtime compute it in floats, which decides between two elements
  // where it should be whole: 3 / 0.33333334f is 9, but less in doubles.
  Scalar unscaled(const Axis &axis, const Scalar &x) {
    Scalar exact = x * axis.denominator / axis.numerator;
    if (mode != "nearest" && (hasSizes() || workingType() == Element::F64))
      return exact;
    Scalar rounded = roundedToFloat(x / roundedToFloat(axis.numerator / axis.denominator));
    if (hasSizes()) {
      // PyTorch multiplies by the inverse ratio. The middle one of the three follows the majority.
      Scalar product = roundedToFloat(x * roundedToFloat(axis.denominator / axis.numerator));
      rounded = clamp(exact, min(rounded, product), max(rounded, product));
    }
    // Further out, floats are too coarse to tell the elements' halves apart.
    return select(exact < 0x1p22, rounded, exact);
  }

  // The place in the input that output position `index` stands for.
  Scalar source(const Axis &axis, const Scalar &index) {
    Scalar x = real(index);
    Scalar last = real(axis.input - 1);
    Scalar steps = real(axis.output - 1);
    if (transform == "asymmetric")
      return unscaled(axis, x);
    if (transform == "align_corners")
      return select(steps == 0, 0, x * last / steps);
    if (crops())
      return select(steps == 0, (axis.start + axis.end) * last / 2,
                    axis.start * last + x * (axis.end - axis.start) * last / steps);
    Scalar centre = unscaled(axis, x + 0.5);
    if (transform == "tf_half_pixel_for_nn")
      return centre;
    if (transform == "half_pixel_symmetric")
      return (axis.input - unscaled(axis, real(axis.output))) / 2 + centre - 0.5;
    return transform == "pytorch_half_pixel" ? select(steps > 0, centre - 0.5, 0) : centre - 0.5;
  }

  Access table(const Axis &axis, Element type, llvm::function_ref<Scalar(const Scalar &)> entry) {
    Tensor entries = generate(b, type, {axis.output}, {},
                              [&](const Point &p) { return entry(source(axis, p.indices[0])); });
    return along(b, entries, {axis.position});
  }

  Scalar clamped(const Axis &axis, const Scalar &place) {
    return clamp(b.index(place), 0, axis.input - 1);
  }

  // The factor by which nearest sampling merely repeats each element, if it does.
  std::optional<int64_t> repetition(const Axis &axis, llvm::StringRef rounding) {
    double scale = (axis.numerator / axis.denominator).constant().value_or(0);
    auto factor = static_cast<int64_t>(std::min(scale, 0x1p31));
    bool floors =
        rounding == "floor" && (transform == "asymmetric" || transform == "tf_half_pixel_for_nn");
    bool rounds = rounding.starts_with("round") &&
                  (transform == "half_pixel" || transform == "pytorch_half_pixel");
    if ((floors || rounds) && scale == static_cast<double>(factor) &&
        axis.output == axis.input * factor)
      return factor;
    return std::nullopt;
  }

  Tensor nearest(const List<Axis> &axes) {
    const Tensor &x = n[0];
    llvm::StringRef rounding =
        n.choice("nearest_mode", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
    Shape shape = x.shape;
    Integers factors(x.rank(), 1);
    for (const Axis &axis : axes) {
      shape[axis.position] = axis.output;
      factors[axis.position] = repetition(axis, rounding).value_or(0);
    }
    if (!factors.contains(0))
      return repeatElements(b, x, factors.as<Dim>(), /*inPlace=*/true);
    List<Access> tables = axes.map([&](const Axis &axis) {
      return table(axis, Element::I64, [&](const Scalar &place) {
        // Before opset 11, shrinking rounds up.
        if (n.version < 11)
          return clamped(axis, select(axis.numerator < 1, ceil(place), floor(place)));
        // As in ONNX Runtime, a place that misses the middle by a float's rounding is a tie.
        constexpr double kHalf = 0.5 + 1e-6;
        if (rounding.starts_with("round"))
          return clamped(axis, rounding == "round_prefer_ceil" ? floor(place + kHalf)
                                                               : ceil(place - kHalf));
        return clamped(axis, rounding == "ceil" ? ceil(place) : floor(place));
      });
    });
    auto read = [&](const Point &p) {
      Scalars at = p.indices;
      for (int64_t i = 0; i < axes.size(); ++i)
        at[axes[i].position] = p[i];
      return b.extract(x, at);
    };
    return generate(b, x.type, shape, tables, read, {x});
  }

  [[nodiscard]] Element workingType() const {
    return n[0].type == Element::F32 || bitsOf(n[0].type) <= 16 ? Element::F32 : Element::F64;
  }

  [[nodiscard]] int64_t radius() const { return mode == "cubic" ? 2 : 1; }

  // The weight of the input at `tap` for `place`, before the weights are scaled to sum to 1.
  Scalar weight(const Axis &axis, const Scalar &place, const Scalar &tap, const Scalar &squeeze) {
    Scalar distance = abs((tap - place) * squeeze);
    Scalar value =
        mode == "cubic" ? cubicWeight(distance, n.real("cubic_coeff_a")) : max(1 - distance, 0);
    return n.flag("exclude_outside") ? select(isWithin(tap, axis.input), value, 0) : value;
  }

  // A tap without weight is no part of the result, even if it holds a NaN or an infinity.
  Scalar weighted(const Tensor &x, const Scalars &at, const Scalar &weight) {
    return select(weight == 0, 0, b.extract(x, at).to(workingType())) * weight;
  }

  Tensor interpolate(const Tensor &x, const Axis &axis) {
    Integers offsets = iota(1 - radius(), radius() + 1);
    List<Access> tables;
    for (int64_t offset : offsets) {
      tables.push_back(table(axis, Element::I64, [&](const Scalar &place) {
        return clamped(axis, floor(place) + offset);
      }));
      tables.push_back(table(axis, workingType(), [&](const Scalar &place) {
        Scalar own = weight(axis, place, floor(place) + offset, 1);
        if (!n.flag("exclude_outside"))
          return own;
        Scalar total = real(0);
        for (int64_t other : offsets)
          total = total + weight(axis, place, floor(place) + other, 1);
        return select(total == 0, 0, own / total);
      }));
    }
    auto blend = [&](const Point &p) {
      Scalar sum;
      for (int64_t i = 0; i < offsets.size(); ++i) {
        Scalar term = weighted(x, p.indices.with(axis.position, p[2 * i]), p[2 * i + 1]);
        sum = i == 0 ? term : sum + term;
      }
      return sum;
    };
    return generate(b, workingType(), x.shape.with(axis.position, axis.output), tables, blend, {x});
  }

  // With antialiasing the kernel widens as the image shrinks, so the taps are a loop.
  Tensor filter(const Tensor &x, const Axis &axis) {
    Scalar squeeze = min(axis.numerator / axis.denominator, 1);
    Dim reach = select(equal(axis.output, 0), 0, max(b.dimOf(ceil(radius() / squeeze)), 0));
    Shape shape{axis.output, 2 * reach};
    auto tapAt = [&](const Point &p) {
      return floor(source(axis, p.indices[0])) + real(p.indices[1] + (1 - reach));
    };
    Tensor taps = generate(b, Element::I64, shape, {},
                           [&](const Point &p) { return clamped(axis, tapAt(p)); });
    Tensor raw = generate(b, Element::F64, shape, {}, [&](const Point &p) {
      return weight(axis, source(axis, p.indices[0]), tapAt(p), squeeze);
    });
    Reduction overTaps(b, shape, {1});
    Tensor weights =
        generate(b, workingType(), shape, {whole(b, raw), overTaps.spread(overTaps.sum(raw))},
                 [](const Point &p) { return select(p[1] == 0, 0, p[0] / p[1]); });
    Integers own{axis.position, x.rank()};
    auto addTap = [&](const Point &p) {
      Scalars at = p.indices.first(x.rank()).with(axis.position, p[0]);
      return p.accumulator + weighted(x, at, p[1]);
    };
    return accumulate(b, b.scalar(workingType(), 0), x.shape.with(axis.position, axis.output),
                      {shape[1]}, {along(b, taps, own), along(b, weights, own)}, addTap, {x});
  }

  Tensor roundToInputType(const Tensor &x) {
    Element type = n[0].type;
    if (isFloat(type) || x.type == type)
      return convert(b, x, type);
    return elementwise(b, type, {x}, [&](const Point &p) {
      return clamp(roundEven(p[0]), lowest(b, type).to(x.type), highest(b, type).to(x.type));
    });
  }

  Tensor extrapolate(const Tensor &x, const List<Axis> &axes) {
    List<Access> inputs = axes.map([&](const Axis &axis) {
      return table(axis, Element::Bool,
                   [&](const Scalar &place) { return (place < 0) | (place > axis.input - 1); });
    });
    return generate(b, x.type, x.shape, List<Access>{whole(b, x)} + inputs, [&](const Point &p) {
      Scalar result = p[0];
      for (const Scalar &outside : p.inputs.from(1))
        result = select(outside, n.real("extrapolation_value"), result);
      return result;
    });
  }

  const Node &n;
  Builder &b;
  llvm::StringRef mode;
  llvm::StringRef transform;
};

Results resize(const Node &n) { return Resizer(n).run(); }

} // namespace

Family resizeOperators() {
  return {"Resizing",
          {{"Resize", resize,
            "Follows PyTorch and ONNX Runtime; see [above](#where-onnxs-reference-differs)."},
           {"Upsample", resize}}};
}

} // namespace mlc::importer
