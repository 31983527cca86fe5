// Fourier transforms, and the windows and filters that go with them.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/fourier.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

struct Transform {
  Dim length;
  bool isInverse;
  // A forward transform gives only the first half of the spectrum. An inverse one takes that half.
  bool isOneSided;
};

// All `length` frequencies [lines, 2, length] of a real signal, from the first half. The others are
// their conjugates.
Tensor mirrored(Builder &b, const Tensor &half, Dim length) {
  auto read = [&](const Point &p) {
    Scalar frequency = min(p.indices[2], length - p.indices[2]);
    Scalar value = b.extract(half, p.indices.with(2, frequency));
    return select((p.indices[1] == 1) & (frequency != p.indices[2]), -value, value);
  };
  return generate(b, half.type, half.shape.with(2, length), {}, read, {half});
}

// The inverse transform is the conjugate of the conjugate's transform, over the length.
Tensor conjugate(Builder &b, const Tensor &x, Dim divisor) {
  return generate(b, x.type, x.shape, {whole(b, x)},
                  [&](const Point &p) { return select(p.indices[1] == 1, -p[0], p[0]) / divisor; });
}

// `x` is [..., samples, 1 or 2]. It is cut or padded with zeros to the transform's length.
Tensor transform(Builder &b, const Tensor &x, const Transform &t) {
  Shape batch = x.shape.first(x.rank() - 2);
  Dim samples = x.shape[batch.size()], parts = x.shape.back(), half = floorDiv(t.length, 2) + 1;
  b.check(both(lessEqual(1, parts), lessEqual(parts, 2)),
          "the last axis must have size 1 or 2, not {}", {parts});
  b.check(less(0, t.length), "the length of the transform is not positive: {}", {t.length});
  Tensor lines = transpose(
      b, reshape(b, convert(b, x, widened(x.type)), {product(batch), samples, parts}), {0, 2, 1});
  bool fromHalf = t.isInverse && t.isOneSided;
  lines = pad(b, lines, {0, 0, 0}, {0, 0, (fromHalf ? half : t.length) - samples}, 0);

  Tensor result;
  if (t.isInverse) {
    result = fourier(b, conjugate(b, fromHalf ? mirrored(b, lines, t.length) : lines, 1), t.length);
    result = conjugate(b, sliceAxis(b, result, 1, 0, fromHalf ? 1 : 2), t.length);
  } else {
    result = fourier(b, lines, t.isOneSided ? half : t.length);
  }
  result = transpose(b, convert(b, result, x.type), {0, 2, 1});
  return reshape(b, result, batch + result.shape.from(1));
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
  return moveAxis(b, transform(b, moveAxis(b, n[0], axis, rank - 2), t), rank - 2, axis);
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
  return transform(b, frames, {b.resolve(length), false, n.flag("onesided")});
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
              {"DFT", dft, "Binds `axis`."},
              {"HammingWindow", byFunctionBody},
              {"HannWindow", byFunctionBody},
              {"MelWeightMatrix", melWeights},
              {"STFT", stft},
          }};
}

} // namespace mlc::importer
