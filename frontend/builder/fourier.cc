// A transform is a few rounds of products with small matrices (Cooley and Tukey). A length that has
// a large prime factor, or is open, becomes a convolution of a better length (Bluestein).
#include "frontend/builder/fourier.h"

#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/generic.h"
#include "frontend/builder/layout.h"

#include <numbers>

namespace mlc::importer {
namespace {

// A product with this radix has too few terms for --precision to narrow it.
constexpr int64_t kUsualRadix = 15;
// Up to here a prime factor's matrix is cheaper than a convolution.
constexpr int64_t kLargestRadix = 127;
// The radix of the rounds that an open length takes.
constexpr int64_t kLoopRadix = 8, kLoopRadixBits = 3;

// exp(-2 pi i turns / period).
struct Root {
  Root(const Scalar &turns, Dim period, Element type) {
    Scalar share = (turns % max(period, 1)).to(Element::F64) / period;
    Scalar angle = ((share - roundEven(share)) * (-2 * std::numbers::pi)).to(type);
    real = cos(angle);
    imaginary = sin(angle);
  }

  // How much a number's part `from` adds to the part `to` of its product with this.
  [[nodiscard]] Scalar entry(const Scalar &from, const Scalar &to) const {
    return select(from == to, real, select(from == 0, imaginary, -imaginary));
  }

  Scalar real, imaginary;
};

// A small table is folded to a constant, and can afford f64 on the way. A large one cannot.
Element precisionOf(const Shape &table, Element type) {
  constexpr int64_t kLargestFolded = 1 << 18;
  return lessEqual(product(table), kLargestFolded) == 1 ? Element::F64 : type;
}

// [..., 2, n]: the roots at `turns(indices without the part)`.
Tensor rootTable(Builder &b, Element type, const Shape &shape, Dim period,
                 llvm::function_ref<Scalar(const Scalars &)> turns) {
  int64_t part = shape.size() - 1;
  Shape full = shape.inserting(part, 2);
  return generate(b, type, full, {}, [&](const Point &p) {
    Root root(turns(p.indices.without(part)), period, precisionOf(full, type));
    return select(p.indices[part] == 0, root.real, root.imaginary);
  });
}

// One part of the product of two complex numbers.
Scalar multiply(const Scalar &part, const Scalars &x, const Scalars &y) {
  return select(part == 0, x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]);
}

// The elementwise product of x[..., 2, n] with `factors`, which lack some of its leading axes.
Tensor multiply(Builder &b, const Tensor &x, const Tensor &factors) {
  int64_t part = x.rank() - 2;
  List<Access> inputs;
  for (const Tensor &tensor : {x, factors})
    for (int which : {0, 1})
      inputs.push_back(along(b, take(b, tensor, tensor.rank() - 2, which),
                             iota(x.rank() - tensor.rank(), part) + Integers{part + 1}));
  return generate(b, x.type, x.shape, inputs, [&](const Point &p) {
    return multiply(p.indices[part], p.inputs.first(2), p.inputs.from(2));
  });
}

// From x[lines, parts, radix, rest] to `count` frequencies along its third axis,
// [lines, rest, 2, count].
Tensor butterflies(Builder &b, const Tensor &x, Dim count) {
  Dim radix = x.shape[2];
  Shape shape{x.shape[1], radix, 2, count};
  Tensor matrix = generate(b, x.type, shape, {}, [&](const Point &p) {
    const Scalars &at = p.indices;
    return Root(at[1] * at[3], radix, precisionOf(shape, x.type)).entry(at[0], at[2]);
  });
  return contract(b, {{x, {-1, -2, -3, -4}}, {matrix, {-2, -3, -5, -6}}}, {-1, -4, -5, -6});
}

using Transform = llvm::function_ref<Tensor(const Tensor &x, Dim count)>;

// One round, which leaves `radix` transforms of the length `rest` to `inner`.
Tensor split(Builder &b, const Tensor &x, Dim radix, Dim rest, Dim count, Transform inner) {
  Dim lines = x.shape[0];
  Tensor mixed = butterflies(b, reshape(b, x, x.shape.replacing(2, {radix, rest})), radix);
  Tensor turned = multiply(b, mixed,
                           rootTable(b, x.type, {rest, radix}, radix * rest,
                                     [](const Scalars &at) { return at[0] * at[1]; }));
  Dim each = ceilDiv(count, radix);
  Tensor parts =
      inner(reshape(b, transpose(b, turned, {0, 3, 2, 1}), {lines * radix, 2, rest}), each);
  Tensor woven = transpose(b, reshape(b, parts, {lines, radix, 2, each}), {0, 2, 3, 1});
  return sliceAxis(b, reshape(b, woven, {lines, 2, each * radix}), 2, 0, count);
}

// 0 if the length has a prime factor above kLargestRadix.
int64_t chooseRadix(int64_t length) {
  int64_t rest = length, radix = 1;
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    if (length % factor == 0 && (factor <= kUsualRadix || radix == 1))
      radix = factor;
    while (rest % factor == 0)
      rest /= factor;
  }
  return rest == 1 ? radix : 0;
}

// For a length of kLoopRadix to the power `rounds`, which is at least 2. Every round has the same
// shapes, and the frequencies end with their digits reversed.
Tensor loopOfRounds(Builder &b, const Tensor &x, Dim rounds, Dim rest) {
  Dim lines = x.shape[0], length = rest * kLoopRadix * kLoopRadix, steps = rest * kLoopRadix;
  Tensor roots = rootTable(b, x.type, {steps, kLoopRadix}, length,
                           [](const Scalars &at) { return at[0] * at[1]; });
  auto round = [&](const Scalar &number, const State &state) {
    Tensor mixed = butterflies(b, state.tensors[0], kLoopRadix);
    Scalar done = number * kLoopRadixBits;
    Tensor turned = multiply(b, mixed,
                             generate(b, x.type, roots.shape, {},
                                      [&](const Point &p) {
                                        return b.extract(
                                            roots, p.indices.with(0, p.indices[0] >> done << done));
                                      },
                                      {roots}));
    return State{{reshape(b, transpose(b, turned, {0, 2, 1, 3}), state.tensors[0].shape)}};
  };
  Tensor mixed =
      repeat(b, rounds, {{reshape(b, x, {lines, 2, kLoopRadix, steps})}}, round).tensors[0];

  auto reverseDigit = [&](const Point &p) {
    Scalar digit = p.indices[0] >> p.indices[1] * kLoopRadixBits & (kLoopRadix - 1);
    return p.accumulator + (digit << (rounds - 1 - p.indices[1]) * kLoopRadixBits).to(Element::I64);
  };
  Tensor places = accumulate(b, b.scalar(Element::I64, 0), {length}, {rounds}, {}, reverseDigit);
  Tensor flat = reshape(b, mixed, {lines, 2, length});
  return generate(b, x.type, flat.shape, {along(b, places, {2})},
                  [&](const Point &p) { return b.extract(flat, p.indices.with(2, p[0])); }, {flat});
}

// The transform as a circular convolution with a chirp, of a `size` that `transform` takes.
Tensor convolveWithChirp(Builder &b, const Tensor &x, Dim count, Dim size, Transform transform) {
  Dim length = x.shape[2];
  Tensor chirp =
      rootTable(b, x.type, {length}, 2 * length, [](const Scalars &at) { return at[0] * at[0]; });
  Tensor complex = pad(b, x, {0, 0, 0}, {0, 2 - x.shape[1], 0}, 0);
  Tensor signals = pad(b, multiply(b, b.withShape(complex, x.shape.with(1, 2)), chirp), {0, 0, 0},
                       {0, 0, size - length}, 0);
  // The chirp's conjugate, to both sides of 0, and divided by the size for the way back.
  Tensor filter =
      generate(b, x.type, {1, 2, size}, {},
               [&](const Point &p) {
                 Scalar distance = min(p.indices[2], size - p.indices[2]);
                 Scalar value = b.extract(chirp, {p.indices[1], min(distance, length - 1)}) / size;
                 return select(distance < length, select(p.indices[1] == 0, value, -value), 0);
               },
               {chirp});
  Tensor spectra = multiply(b, transform(signals, size), take(b, transform(filter, size), 0, 0));
  // A second transform is the inverse, but for running backwards.
  Tensor backwards = transform(spectra, size);
  Tensor sums = generate(
      b, x.type, {x.shape[0], 2, count}, {},
      [&](const Point &p) {
        return b.extract(backwards,
                         p.indices.with(2, select(p.indices[2] == 0, 0, size - p.indices[2])));
      },
      {backwards});
  return multiply(b, sums, sliceAxis(b, chirp, 1, 0, count));
}

// The convolution's size is the least 1 to 8 times a power of 8 that is large enough.
Tensor ofOpenLength(Builder &b, const Tensor &x, Dim count) {
  Dim least = 2 * x.shape[2] - 1;
  auto isShort = [&](const State &state) {
    return state.scalars[0] * (kLoopRadix * kLoopRadix * kLoopRadix) < least;
  };
  State grown = repeatWhile(b, {{}, {b.index(1), b.index(2)}}, isShort, [](const State &state) {
    return State{{}, {state.scalars[0] * kLoopRadix, state.scalars[1] + 1}};
  });
  Dim rest = b.dims.size(grown.scalars[0].value()), rounds = b.dims.size(grown.scalars[1].value());
  Dim power = rest * kLoopRadix * kLoopRadix;
  Dim radix = b.dims.size(b.index(ceilDiv(least, power)).value());
  return convolveWithChirp(b, x, count, radix * power, [&](const Tensor &lines, Dim all) {
    return split(b, lines, radix, power, all, [&](const Tensor &part, Dim each) {
      return b.withShape(loopOfRounds(b, part, rounds, rest), part.shape.with(2, each));
    });
  });
}

} // namespace

Tensor fourier(Builder &b, const Tensor &x, Dim count) {
  Dim length = b.resolve(x.shape[2]);
  if (!length.isConstant())
    return ofOpenLength(b, x, count);
  auto recurse = [&](const Tensor &lines, Dim wanted) { return fourier(b, lines, wanted); };
  int64_t radix = chooseRadix(length.constant());
  if (radix == length)
    return squeeze(b, butterflies(b, unsqueeze(b, x, {3}), count), {1});
  if (radix != 0)
    return split(b, x, radix, length.constant() / radix, count, recurse);
  int64_t least = 2 * length.constant() - 1, power = kLoopRadix;
  while (power * kUsualRadix < least)
    power *= kLoopRadix;
  return convolveWithChirp(b, x, count, ceilDiv(least, power) * power, recurse);
}

} // namespace mlc::importer
