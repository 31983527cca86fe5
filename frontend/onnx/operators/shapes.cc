// Operators that read a shape, or change one and keep the elements.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

Results shape(const Node &n) {
  int64_t rank = n[0].rank();
  auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  int64_t start = bound(n.integer("start", 0));
  return n.b.fromDims(n[0].shape.slice(start, std::max(start, bound(n.integer("end", rank)))));
}

Results size(const Node &n) { return n.b.fromElements(Element::I64, {}, {product(n[0].shape)}); }

Shape sizesIn(Builder &b, const Tensor &list) {
  Shape sizes = b.dimsOf(list);
  if (sizes.size() > kMaxRank)
    refuse("the rank of its result is past the limit of " + llvm::Twine(kMaxRank));
  return sizes;
}

// Whether a size that was computed from sizes can stand as it is. Reading it as ONNX does, with a 0
// copying the input's size, would hide from the compiler which axes the reshape keeps.
bool standsAsComputed(Dim size) { return !size.isConstant() && size.range().low >= 0; }

// The two readings differ only if such a size is 0, and then only an empty input fits both.
void checkReadingsAgree(Builder &b, const Shape &from, const Shape &sizes) {
  Dim differs = 0;
  Dim canBeEmpty = 0;
  for (int64_t i = 0; i < sizes.size(); ++i) {
    Dim isEmpty = lessEqual(sizes[i], 0);
    if (standsAsComputed(sizes[i]) && i < from.size() && sizes[i] != from[i]) {
      differs = either(differs, both(isEmpty, less(0, from[i])));
      isEmpty = both(isEmpty, lessEqual(from[i], 0));
    }
    canBeEmpty = either(canBeEmpty, isEmpty);
  }
  b.check(negation(both(differs, canBeEmpty)),
          "a computed size is 0, which ONNX reads as the input's size; pin the inputs' shapes for "
          "that reading, or export with allowzero");
}

Results reshapeTo(const Node &n) {
  Builder &b = n.b;
  const Shape &from = n[0].shape;
  Shape sizes = sizesIn(b, n[1]);
  b.checkElementCount(sizes);
  Shape others;
  Dim inferredCount = 0;
  for (int64_t i = 0; i < sizes.size(); ++i) {
    if (!n.flag("allowzero") && !standsAsComputed(sizes[i]) && i < from.size())
      sizes[i] = select(equal(sizes[i], 0), from[i], sizes[i]);
    others.push_back(select(equal(sizes[i], -1), 1, sizes[i]));
    inferredCount = inferredCount + equal(sizes[i], -1);
  }
  if (!n.flag("allowzero"))
    checkReadingsAgree(b, from, sizes);
  b.check(lessEqual(inferredCount, 1), "the new shape has more than one -1: " + placeholders(sizes),
          sizes);
  Dim known = product(others);
  if (inferredCount == 1 && known.isConstant() && product(from).isConstant() &&
      floorDiv(product(from), known) * known != product(from))
    mismatch("the shape " + describe(from) + " cannot become " + describe(sizes));
  return reshape(b, n[0], sizes.map([&](Dim size) {
    return b.checkedSize(select(equal(size, -1), floorDiv(product(from), known), size));
  }));
}

Results flatten(const Node &n) {
  int64_t rank = n[0].rank();
  int64_t axis = n.integer("axis") == rank ? rank : n.axis(rank);
  return reshape(n.b, n[0], {product(n[0].shape.first(axis)), product(n[0].shape.from(axis))});
}

Results squeezeAxes(const Node &n) {
  Integers axes = n.axes(1).value_or(Integers());
  if (axes.empty())
    llvm::copy_if(iota(0, n[0].rank()), std::back_inserter(axes), [&](int64_t axis) {
      return n.b.constant(equal(n[0].shape[axis], 1), "which of its sizes are 1") != 0;
    });
  return squeeze(n.b, n[0], axes);
}

Results unsqueezeAxes(const Node &n) {
  Integers axes = n.axes(1).value_or(Integers());
  if (axes.size() > kMaxRank)
    refuse("the rank of its result is past the limit of " + llvm::Twine(kMaxRank));
  return unsqueeze(n.b, n[0], axes);
}

Results permute(const Node &n) {
  Integers reversed = iota(0, n[0].rank());
  std::ranges::reverse(reversed);
  return transpose(n.b, n[0], n.integers("perm", reversed));
}

Results expand(const Node &n) {
  Shape sizes = sizesIn(n.b, n[1]).map([&](Dim size) { return n.b.checkedSize(size); });
  return broadcastTo(n.b, n[0], broadcastShapes(n.b, {n[0].shape, sizes}));
}

Results tile(const Node &n) {
  Shape counts = n.b.dimsOf(n.b.withShape(n[1], {n[0].rank()}));
  return repeatElements(n.b, n[0], counts.map([&](Dim count) { return n.b.checkedSize(count); }),
                        /*inPlace=*/false);
}

Results join(const Node &n) {
  // PyTorch starts a cache as an empty vector, whatever rank it will have.
  Tensors parts = n.tensors();
  auto isPlaceholder = [](const Tensor &part) { return part.shape == Shape{0}; };
  if (!llvm::all_of(parts, isPlaceholder))
    llvm::erase_if(parts, isPlaceholder);
  return concat(n.b, parts, checkedAxis(n.integer("axis", 1), parts[0].rank()));
}

Results splitAxis(const Node &n) {
  int64_t axis = checkedAxis(n.integer("axis", 0), n[0].rank());
  int64_t count = n.outputCount();
  if (n.has(1) && n[1].shape != Shape{0})
    return split(n.b, n[0], axis, n.b.dimsOf(n.b.withShape(n[1], {count})));
  if (n.has("split"))
    return split(n.b, n[0], axis, n.integers("split").as<Dim>());
  if (n.integer("num_outputs", count) != count)
    refuse("num_outputs is not its number of outputs");
  Dim length = n[0].shape[axis];
  Dim each = ceilDiv(length, count);
  // Only the newer form lets the last part be shorter.
  return split(
      n.b, n[0], axis,
      Shape(count, each).with(count - 1, n.version < 18 ? each : length - each * (count - 1)));
}

Dim blockSize(const Node &n) {
  expectRank(n[0], 4, "its input");
  if (n.integer("blocksize") < 1 || !llvm::isInt<16>(n.integer("blocksize")))
    refuse("its blocksize is out of range");
  return n.integer("blocksize");
}

Results depthToSpace(const Node &n) {
  Builder &b = n.b;
  Dim block = blockSize(n);
  const Shape &in = n[0].shape;
  Dim channels = floorDiv(in[1], block * block);
  Tensor moved = n.choice("mode", {"DCR", "CRD"}) == "DCR"
                     ? transpose(b, reshape(b, n[0], in.replacing(1, {block, block, channels})),
                                 {0, 3, 4, 1, 5, 2})
                     : transpose(b, reshape(b, n[0], in.replacing(1, {channels, block, block})),
                                 {0, 1, 4, 2, 5, 3});
  return reshape(b, moved, {in[0], channels, in[2] * block, in[3] * block});
}

Results spaceToDepth(const Node &n) {
  Builder &b = n.b;
  Dim block = blockSize(n);
  const Shape &in = n[0].shape;
  Dim height = floorDiv(in[2], block);
  Dim width = floorDiv(in[3], block);
  b.check(both(equal(height * block, in[2]), equal(width * block, in[3])),
          "the height and the width must be multiples of the blocksize {}, but are {} and {}",
          {block, in[2], in[3]});
  Tensor blocks = reshape(b, n[0], {in[0], in[1], height, block, width, block});
  return reshape(b, transpose(b, blocks, {0, 3, 5, 1, 2, 4}),
                 {in[0], in[1] * block * block, height, width});
}

} // namespace

Family shapeOperators() {
  return {"Shapes",
          {
              {"Concat", join},
              {"DepthToSpace", depthToSpace},
              {"Expand", expand},
              {"Flatten", flatten},
              {"Identity", [](const Node &n) -> Results { return n.inputs; }},
              {"Reshape", reshapeTo},
              {"Shape", shape},
              {"Size", size},
              {"SpaceToDepth", spaceToDepth},
              {"Split", splitAxis},
              {"Squeeze", squeezeAxes, "Binds `axes`, or without them the shape."},
              {"Tile", tile},
              {"Transpose", permute},
              {"Unsqueeze", unsqueezeAxes, "Binds `axes`."},
          }};
}

} // namespace mlc::importer
