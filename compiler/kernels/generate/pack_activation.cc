#include "compiler/kernels/generate/pack_activation.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/arguments.h"
#include "compiler/emit/fast_math.h"
#include "compiler/kernels/activation_blocks.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

class RowPacker {
public:
  RowPacker(KernelBuilder &b, const Call &call)
      : b(b), plan(expect(Plan::of(call.function), "the kernel has a plan")),
        blocks(expect(plan.blocks, "the plan has blocks")), layout(ActivationBlocks::of(plan)) {
    ValueRange values = call.values;
    source = takeBuffer(b, cast<MemRefType>(call.types[0]), values);
    if (blocks.isBalanced())
      balance = takeBuffer(b, cast<MemRefType>(call.types[1]), values).view;
    target = takeBuffer(b, cast<MemRefType>(call.types.back()), values).view;
    depth = source.sizes.pop_back_val().constant();
  }

  Work measure() const {
    constexpr int64_t elementsPerPiece = 1 << 13;
    Index elements = product(source.sizes) * depth;
    return {.pieces = elements / elementsPerPiece,
            .flops = elements * 4,
            .bytes = elements *
                     (getElementBytes(source.view.element) + (layout.isRounded ? 1 : floatBytes))};
  }

  std::string emit(const Piece &piece) {
    b.loop(share(product(source.sizes), piece.number, piece.count), [&](const Index &row) {
      Address from = source.view.base, to = target.base;
      for (auto [axis, position] : llvm::enumerate(delinearize(row, source.sizes))) {
        from = b.advance(from, position * source.view.strides[axis]);
        to = b.advance(to, position * target.strides[axis]);
      }
      packRow(from, to);
    });
    return llvm::formatv("{0} in blocks of {1}", layout.isRounded ? "bytes" : "f32", layout.terms);
  }

private:
  void packRow(Address from, Address to) {
    // A record in f32 that is only copied has no parts, and so can go a vector at a time.
    bool isCopied = !layout.isRounded && !blocks.isRotated;
    int64_t terms = isCopied ? std::gcd(layout.terms, b.machine.lanes) : layout.terms;
    int64_t bytes = isCopied ? terms * floatBytes : layout.recordBytes();
    auto pack = [&](const Index &number, int64_t present) {
      Lanes lanes{static_cast<int>(terms), present};
      Value x = read(source.view, from, number * terms, lanes);
      if (blocks.isBalanced())
        x = arith::MulFOp::create(b, x, read(balance, balance.base, number * terms, lanes));
      if (blocks.isRotated)
        x = rotate(x);
      if (layout.isRounded)
        writeRounded(x, b.advance(to, number * bytes));
      else
        spill(b, b.advance(to, number * bytes), x);
    };
    int64_t whole = depth / terms, begun = llvm::divideCeilSigned(depth, terms);
    b.loop({0, whole}, [&](const Index &number) { pack(number, terms); });
    if (begun > whole)
      pack(whole, depth % terms);
    b.loop({begun, layout.countRecords(depth) * layout.terms / terms},
           [&](const Index &number) { pack(number, 0); });
  }

  // In f32, with zeros in the lanes that are not active.
  Value read(const View &view, Address row, const Index &first, const Lanes &lanes) {
    Value zeros = b.number(VectorType::get(lanes.count, b.getF32Type()), 0);
    if (lanes.active.is(0))
      return zeros;
    const Index &stride = view.strides.back();
    Value x = load(b, b.advance(row, first * stride), view.element, lanes, stride);
    x = widenToF32(b, b.splat(x, lanes.count));
    return lanes.isFull() ? x : arith::SelectOp::create(b, laneMask(b, lanes), x, zeros);
  }

  // Exchanges each two terms whose numbers differ only in the bit `distance`.
  Value exchange(Value x, int64_t distance) {
    return vector::ShuffleOp::create(
        b, x, x,
        llvm::map_to_vector(llvm::seq(layout.terms), [&](int64_t i) { return i ^ distance; }));
  }

  // Hadamard's transform.
  Value rotate(Value x) {
    for (int64_t distance = 1; distance < layout.terms; distance *= 2) {
      auto signs = llvm::map_to_vector(llvm::seq(layout.terms),
                                       [&](int64_t i) { return i & distance ? -1.0F : 1.0F; });
      Value sign =
          b.constant(DenseElementsAttr::get(cast<VectorType>(x.getType()), ArrayRef(signs)));
      x = multiplyAdd(b, x, sign, exchange(x, distance));
    }
    return x;
  }

  void writeRounded(Value x, Address to) {
    auto terms = static_cast<int>(layout.terms);
    auto words = VectorType::get(terms, b.getI32Type());
    // As integers, the magnitudes of floats keep their order, with NaN last.
    auto magnitude = [&](Value reals) -> Value {
      Value bits = arith::BitcastOp::create(b, words, reals);
      return arith::AndIOp::create(b, bits, b.number(words, INT32_MAX));
    };
    Value sizes = magnitude(x);
    // Against codes of up to 255, each two neighbours must sum to at most 128 either way.
    if (plan.findDot(b.machine)->saturatesPairs && blocks.bits == 8)
      sizes =
          arith::MaxSIOp::create(b, sizes, magnitude(arith::AddFOp::create(b, x, exchange(x, 1))));
    Type f32 = b.getF32Type();
    Value largest = vector::ReductionOp::create(b, vector::CombiningKind::MAXSI, sizes);
    largest = fastMaximum(b, arith::BitcastOp::create(b, f32, largest), b.number(f32, 0x1p-100));
    Value scale = arith::MulFOp::create(b, largest, b.number(f32, 1.0 / INT8_MAX));
    Value inverse = arith::DivFOp::create(b, b.number(f32, INT8_MAX), largest);

    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    constexpr float rounder = 0x1.8p23F;
    Value shifted = multiplyAdd(b, x, b.splat(inverse, terms), b.number(x.getType(), rounder));
    Value codes = arith::BitcastOp::create(b, words, shifted);
    codes = arith::SubIOp::create(b, codes, b.number(words, std::bit_cast<int32_t>(rounder)));
    Value sum = vector::ReductionOp::create(b, vector::CombiningKind::ADD, codes);
    // Saturating is what a CPU narrows with.
    codes = arith::MinSIOp::create(b, codes, b.number(words, INT8_MAX));
    codes = arith::MaxSIOp::create(b, codes, b.number(words, INT8_MIN));
    spill(b, to, arith::TruncIOp::create(b, words.clone(b.getI8Type()), codes).getResult());
    store(b, scale, b.advance(to, layout.scaleOffset()));
    sum = arith::MulFOp::create(b, arith::SIToFPOp::create(b, f32, sum), scale);
    Blocks read = blocks;
    read.fixedZero -= getCodeBias(blocks, *plan.findDot(b.machine));
    store(b, arith::MulFOp::create(b, sum, b.number(f32, -read.zeroUnit())),
          b.advance(to, layout.shiftOffset()));
  }

  KernelBuilder &b;
  Plan plan;
  Blocks blocks;
  ActivationBlocks layout;
  // Without the size of the depth.
  BufferArgument source;
  View balance, target;
  int64_t depth;
};

class ActivationBlocksGenerator : public KernelGenerator {
  bool takes(func::FuncOp function) const override { return Plan::of(function).has_value(); }

  Work measure(KernelBuilder &b, const Call &call, LaunchOp) const override {
    return RowPacker(b, call).measure();
  }

  std::string emit(KernelBuilder &b, const Call &call, const Piece &piece) const override {
    return RowPacker(b, call).emit(piece);
  }
};

} // namespace

const KernelGenerator &getActivationBlocksGenerator() {
  static const ActivationBlocksGenerator generator;
  return generator;
}

} // namespace mlc
