#include "frontend/onnx/operators/rotary.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/heads.h"

namespace mlc::importer {

Angles angleTable(Builder &b, const Tensor &cos, const Tensor &sin) {
  expectRank(cos, 2, "cos_cache");
  Tensor checked = b.withShape(sin, cos.shape);
  return {b.resolve(cos), checked};
}

Angles anglesFrom(Builder &b, const Angles &table, Dim first, Dim count) {
  Dim rows = table.cos.shape[0];
  b.check(both(lessEqual(0, first), lessEqual(first, rows - count)),
          "its cos_cache has {} positions, but it needs {} from position {} on",
          {rows, count, first});
  return {sliceAxis(b, table.cos, 0, first, count), sliceAxis(b, table.sin, 0, first, count)};
}

Angles anglesAt(Builder &b, const Angles &table, const Tensor &positions) {
  // A negative position is out of range, where `gather` would count it from the end.
  Tensor rows = elementwise(b, Element::I64, {positions}, [&](const Point &p) {
    return select(p[0] < 0, table.cos.shape[0], p[0]);
  });
  return {gather(b, table.cos, rows, 0), gather(b, table.sin, rows, 0)};
}

Tensor rotate(Builder &b, const Tensor &x, const Angles &angles, Dim width, bool isInterleaved) {
  Dim features = x.shape[3];
  Dim pairs = floorDiv(width, 2);
  Dim given = angles.cos.shape.back();
  b.check(both(equal(2 * pairs, width), lessEqual(width, features)),
          "it cannot rotate {} of the {} features of a head", {width, features});
  b.check(lessEqual(pairs, given), "its cos_cache has {} angles, but it needs {}", {given, pairs});

  // The two features of a pair get an axis of their own, which is read backwards for the other.
  int64_t pairAxis = isInterleaved ? 4 : 3;
  Tensor part = sliceAxis(b, x, 3, 0, width);
  Tensor paired = reshape(b, part, x.shape.with(3, pairs).inserting(pairAxis, 2));
  Access other = whole(b, paired);
  other.subscripts[pairAxis] = 1 - loop(b, pairAxis);
  auto spread = [&](const Tensor &values) {
    Tensor used = sliceAxis(b, values, values.rank() - 1, 0, pairs);
    return broadcast(
        b,
        unsqueeze(b, used, values.rank() == 2 ? Integers{0, 1, pairAxis} : Integers{1, pairAxis}),
        paired.shape);
  };
  Tensor turned = generate(
      b, x.type, paired.shape, {whole(b, paired), other, spread(angles.cos), spread(angles.sin)},
      [&](const Point &p) {
        return p[0] * p[2] + select(p.indices[pairAxis] == 0, -p[1], p[1]) * p[3];
      });
  turned = reshape(b, turned, part.shape);
  return width == features ? turned
                           : concat(b, {turned, sliceAxis(b, x, 3, width, features - width)}, 3);
}

Tensor rotateInput(const Node &n, const Angles &angles, llvm::function_ref<Dim()> heads) {
  Builder &b = n.b;
  bool isMerged = n[0].rank() == 3;
  expectRank(n[0], isMerged ? 3 : 4, "its input");
  Tensor x = isMerged ? splitHeads(b, n[0], heads()) : n[0];
  Dim width = n.flag("rotary_embedding_dim") ? n.count("rotary_embedding_dim") : x.shape[3];
  Tensor y = rotate(b, x, angles, width, n.flag("interleaved"));
  return isMerged ? reshape(b, mergeHeads(b, y), n[0].shape) : y;
}

Results rotaryEmbedding(const Node &n) {
  enum : uint8_t { Cos = 1, Sin, Positions };
  Builder &b = n.b;
  auto heads = [&] { return Dim(n.count("num_heads")); };
  if (n.has(Positions)) {
    expectRank(n[Positions], 2, "position_ids");
    return rotateInput(n, anglesAt(b, angleTable(b, n[Cos], n[Sin]), n[Positions]), heads);
  }
  expectRank(n[Cos], 3, "cos_cache");
  return rotateInput(n, {n[Cos], b.withShape(n[Sin], n[Cos].shape)}, heads);
}

} // namespace mlc::importer
