// Operators that draw random numbers.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/operators/table.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/IR/BuiltinOps.h"

#include <bit>
#include <numbers>

namespace mlc::importer {
namespace {

// SplitMix64, which gives any element of its stream without those before it. Each node keeps its
// position in a global, so that every call draws new numbers and a reset session repeats them.
class RandomStream {
public:
  RandomStream(const Node &n, const Shape &shape) : shape(shape) {
    using namespace mlir;
    Builder &b = n.b;
    auto module = b.ir.getBlock()->getParent()->getParentOfType<ModuleOp>();
    int64_t serial = llvm::range_size(module.getOps<ml_program::GlobalOp>());
    // Dropout's seed is an integer, and the others' a float.
    int64_t seed =
        n.has("seed") ? n.integer("seed") + std::bit_cast<int64_t>(n.real("seed")) : ~serial;
    RankedTensorType type = b.typeOf(Element::I64, Shape{1});
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    auto name = FlatSymbolRefAttr::get(top.getStringAttr("random_" + Twine(serial)));
    ml_program::GlobalOp::create(top, b.loc, name.getValue(), type, /*is_mutable=*/true,
                                 DenseElementsAttr::get(type, int64_t{0}),
                                 top.getStringAttr("private"));
    state = {ml_program::GlobalLoadOp::create(b.ir, b.loc, type, name), Element::I64, {1}};
    Scalar drawn = b.only(state);
    ml_program::GlobalStoreOp::create(
        b.ir, b.loc, name, b.fromElements(Element::I64, {1}, {drawn + 2 * product(shape)}).value);
    start = drawn.to(Element::U64) + mix(b.scalar(Element::U64, seed));
  }

  // In [0, 1), with as many bits as `type` holds. Each position has the draws 0 and 1.
  [[nodiscard]] Scalar uniform(const Scalars &position, Element type, int draw = 0) const {
    Builder &b = start.builder();
    Scalar count = start + (linearize(b, position, shape) * 2 + draw).to(Element::U64);
    unsigned bits = llvm::APFloat::semanticsPrecision(
        llvm::cast<mlir::FloatType>(b.typeOf(type)).getFloatSemantics());
    Scalar whole = (mix(count * 0x9e3779b97f4a7c15) >> (64 - bits)).to(Element::I64);
    return whole.to(widened(type)) * std::ldexp(1.0, -static_cast<int>(bits));
  }

  Tensor state;

private:
  static Scalar mix(Scalar z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  Shape shape;
  Scalar start;
};

Results random(const Node &n) {
  Element type = n.element("dtype", n.has(0) ? n[0].type : Element::F32);
  if (!isFloat(type))
    refuse("its dtype must be a floating-point type");
  Shape shape = n.has(0) ? n[0].shape : n.integers("shape").as<Dim>();
  RandomStream stream(n, shape);
  auto draw = [&](const Point &p) {
    if (n.has("low"))
      return n.real("low") + (n.real("high") - n.real("low")) * stream.uniform(p.indices, type);
    // Box and Muller's transform.
    Scalar radius = sqrt(-2 * log(1 - stream.uniform(p.indices, widened(type))));
    Scalar angle = 2 * std::numbers::pi * stream.uniform(p.indices, widened(type), 1);
    return n.real("mean") + n.real("scale") * radius * cos(angle);
  };
  return generate(n.b, type, shape, {}, draw, {stream.state});
}

Results bernoulli(const Node &n) {
  RandomStream stream(n, n[0].shape);
  return generate(n.b, n.element("dtype", n[0].type), n[0].shape, {whole(n.b, n[0])},
                  [&](const Point &p) { return stream.uniform(p.indices, p[0].type()) < p[0]; },
                  {stream.state});
}

// The class with the largest logit after Gumbel noise is a sample of the softmax.
Results multinomial(const Node &n) {
  Builder &b = n.b;
  expectRank(n[0], 2, "its input");
  Shape shape = n[0].shape.inserting(1, n.integer("sample_size"));
  RandomStream stream(n, shape);
  auto perturb = [&](const Point &p) {
    return p[0].to(Element::F64) - log(-log(stream.uniform(p.indices, Element::F64)));
  };
  Tensor noisy =
      generate(b, Element::F64, shape, {along(b, n[0], {0, 2})}, perturb, {stream.state});
  return convert(b, Reduction(b, shape, {2}).positionOfExtreme(noisy, true, false),
                 n.element("dtype", Element::I32));
}

Results dropout(const Node &n) {
  Builder &b = n.b;
  Element maskType = n.version < 10 ? n[0].type : Element::Bool;
  Scalar ratio = n.has(1) ? b.only(n[1]).to(Element::F32) : b.scalar(Element::F32, 0.5);
  Scalar trains = n.has(2) ? b.only(n[2]) : b.scalar(Element::Bool, 0);
  if (trains.constant() == 0.0 || ratio.constant() == 0.0)
    return {n[0], b.filled(maskType, n[0].shape, 1)};
  ratio = select(trains, ratio, 0);
  RandomStream stream(n, n[0].shape);
  Tensor mask =
      generate(b, maskType, n[0].shape, {},
               [&](const Point &p) { return stream.uniform(p.indices, Element::F32) >= ratio; },
               {stream.state});
  return {elementwise(
              b, n[0].type, {n[0], mask},
              [&](const Point &p) { return select(p[1], p[0] / (1 - ratio).to(p[0].type()), 0); }),
          mask};
}

} // namespace

Family randomOperators() {
  return {"Random numbers",
          {
              {"Bernoulli", bernoulli},
              {"Dropout", dropout, "Drops elements only when `training_mode` is true."},
              {"Multinomial", multinomial},
              {"RandomNormal", random},
              {"RandomNormalLike", random},
              {"RandomUniform", random},
              {"RandomUniformLike", random},
          }};
}

} // namespace mlc::importer
