// Fourier transforms, as products with a matrix that folds to a constant when its size is one.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

#include <numbers>

namespace mlc::importer {
namespace {

struct Transform {
  Dim length;
  bool isInverse;
  // A forward transform gives only the first half of the spectrum. An inverse one takes that half.
  bool isOneSided;
};

// `x` is [..., samples, 1 or 2]. It is cut or padded with zeros to the transform's length.
Tensor fourier(Builder &b, const Tensor &x, const Transform &t) {
  int64_t axis = x.rank() - 2;
  Dim parts = x.shape.back();
  b.check(both(lessEqual(1, parts), lessEqual(parts, 2)),
          "the last axis must have size 1 or 2, not {}", {parts});
  b.check(less(0, t.length), "the length of the transform is not positive: {}", {t.length});
  Dim half = floorDiv(t.length, 2) + 1;
  bool fromHalf = t.isInverse && t.isOneSided;
  Dim used = min(x.shape[axis], fromHalf ? half : t.length);
  Shape shape{used, parts, t.isOneSided && !t.isInverse ? half : t.length, fromHalf ? 1 : 2};
  Tensor matrix = generate(b, widened(x.type), shape, {}, [&](const Point &p) {
    const Scalars &at = p.indices;
    Scalar turn = (at[0] * at[2] % max(t.length, 1)).to(Element::F64) / t.length;
    Scalar angle = turn * (t.isInverse ? 2 * std::numbers::pi : -2 * std::numbers::pi);
    Scalar entry = select(at[1] == at[3], cos(angle), select(at[1] == 0, sin(angle), -sin(angle)));
    // Each frequency of a half spectrum also stands for its mirror image, unless it is its own.
    if (fromHalf)
      entry = select((at[0] == 0) | (at[0] * 2 == t.length), entry, entry * 2);
    return entry;
  });
  Integers batch = iota(0, axis);
  Tensor result = contract(
      b, {{sliceAxis(b, x, axis, 0, used), batch + Integers{-1, -2}}, {matrix, {-1, -2, -3, -4}}},
      batch + Integers{-3, -4});
  if (!t.isInverse)
    return convert(b, result, x.type);
  Scalar length = b.scalar(result.type, t.length);
  return elementwise(b, x.type, {result}, [&](const Point &p) { return p[0] / length; });
}

Results dft(const Node &n) {
  Builder &b = n.b;
  int64_t rank = n[0].rank();
  int64_t axis = checkedAxis(
      n.has(2) ? b.constant(b.dimOf(b.only(n[2])), "its axis") : n.integer("axis", -2), rank);
  if (axis == rank - 1)
    mismatch("the last axis holds the parts of complex numbers, and cannot be transformed");
  Transform t{n[0].shape[axis], n.flag("inverse"), n.flag("onesided")};
  if (n.has(1))
    t.length = b.checkedSize(b.dimOf(b.only(n[1])));
  else if (t.isInverse && t.isOneSided)
    t.length = b.checkedSize(2 * (t.length - 1));
  return moveAxis(b, fourier(b, moveAxis(b, n[0], axis, rank - 2), t), rank - 2, axis);
}

Results stft(const Node &n) {
  Builder &b = n.b;
  // PyTorch's exporter leaves out the last axis of a real signal.
  Tensor signal = n[0].rank() == 2 ? unsqueeze(b, n[0], {2}) : n[0];
  expectRank(signal, 3, "the signal");
  Dim step = b.dimOf(b.only(n[1]));
  b.check(less(0, step), "its frame_step is not positive: {}", {step});
  Dim length = n.has(2) ? n[2].shape[0] : signal.shape[1];
  if (n.has(3))
    length = b.checkedSize(b.dimOf(b.only(n[3])));
  Dim count = b.checkedSize(floorDiv(signal.shape[1] - length, step) + 1);
  auto read = [&](const Point &p) {
    Scalar value =
        b.extract(signal, {p.indices[0], p.indices[1] * step + p.indices[2], p.indices[3]});
    return n.has(2) ? value * p[0] : value;
  };
  Tensor frames =
      generate(b, signal.type, signal.shape.replacing(1, {count, length}),
               n.has(2) ? List<Access>{along(b, n[2], {2})} : List<Access>(), read, {signal});
  return fourier(b, frames, {b.resolve(length), false, n.flag("onesided")});
}

Results melWeights(const Node &n) {
  Builder &b = n.b;
  Dim bands = b.checkedSize(b.dimOf(b.only(n[0])));
  Dim length = b.checkedSize(b.dimOf(b.only(n[1])));
  auto mel = [&](const Tensor &hertz) {
    return 2595 * mathFunction("log10", 1 + b.only(hertz).to(Element::F64) / 700);
  };
  Scalar low = mel(n[3]);
  Scalar step = (mel(n[4]) - low) / (bands + 2);
  Scalar rate = b.only(n[2]).to(Element::F64);
  // The bin at which each triangle starts. It peaks at the next one's start, and ends at the one
  // after.
  Tensor edges = generate(
      b, Element::F64, {bands + 2}, {},
      [&](const Point &p) {
        Scalar hertz = 700 * (pow(10, (low + p.indices[0].to(Element::F64) * step) / 2595) - 1);
        return floor(hertz * (length + 1) / rate);
      },
      n.tensors());
  List<Access> corners =
      iota(0, 3).map([&](int64_t i) { return along(b, sliceAxis(b, edges, 0, i, bands), {1}); });
  return generate(b, n.element("output_datatype", Element::F32), {floorDiv(length, 2) + 1, bands},
                  corners, [](const Point &p) {
                    Scalar bin = p.indices[0].to(Element::F64);
                    Scalar slope = select(bin < p[1], (bin - p[0]) / (p[1] - p[0]),
                                          (p[2] - bin) / (p[2] - p[1]));
                    return select(bin == p[1], 1, select((bin > p[0]) & (bin < p[2]), slope, 0));
                  });
}

} // namespace

Family signalOperators() {
  return {"Signals",
          {
              {"BlackmanWindow", byFunctionBody},
              {"DFT", dft, "Binds `axis`. Time and memory grow with the square of the length."},
              {"HammingWindow", byFunctionBody},
              {"HannWindow", byFunctionBody},
              {"MelWeightMatrix", melWeights},
              {"STFT", stft, "Time and memory grow with the square of the frame's length."},
          }};
}

} // namespace mlc::importer
