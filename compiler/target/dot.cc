#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {
namespace {

// Does what a row of the table says that its instruction does.
class PortableDot {
public:
  PortableDot(ImplicitLocOpBuilder &b, const DotInstruction &dot, int64_t lanes)
      : b(b), dot(dot), integers(VectorType::get(lanes, b.getI32Type())) {}

  Value emitInteger(Value sums, Value left, Value right) {
    auto multiply = [&](int term) -> Value {
      Value x = takeInteger(left, dot.left, term);
      return arith::MulIOp::create(b, x, takeInteger(right, dot.right, term));
    };
    for (int term = 0; term < dot.terms; term += 2) {
      Value first = multiply(term);
      Value pair = arith::AddIOp::create(b, first, multiply(term + 1));
      if (dot.saturatesPairs) {
        pair = arith::MaxSIOp::create(b, pair, splat(INT16_MIN));
        pair = arith::MinSIOp::create(b, pair, splat(INT16_MAX));
      }
      sums = arith::AddIOp::create(b, sums, pair);
    }
    return sums;
  }

  // The last term first, with a rounding after each.
  Value emitBf16(Value sums, Value left, Value right) {
    Type floats = sums.getType();
    auto asFloats = [&](Value bits) { return arith::BitcastOp::create(b, floats, flush(bits)); };
    auto flushFloats = [&](Value x) { return asFloats(arith::BitcastOp::create(b, integers, x)); };
    auto widen = [&](Value operand, int term) {
      auto words = cast<VectorType>(operand.getType()).clone(b.getI16Type());
      Value bits = takeInteger(arith::BitcastOp::create(b, words, operand),
                               DotInstruction::Number::I16, term);
      return asFloats(arith::ShLIOp::create(b, bits, splat(16)));
    };
    for (int term = dot.terms; term-- > 0;) {
      Value x = widen(left, term), y = widen(right, term);
      sums = math::FmaOp::create(b, x, y, flushFloats(sums));
    }
    return flushFloats(sums);
  }

private:
  Value splat(int32_t value) {
    return arith::ConstantOp::create(b, DenseElementsAttr::get(integers, value));
  }

  // One term of each lane, in 32 bits.
  Value takeInteger(Value operand, DotInstruction::Number number, int term) {
    auto places = llvm::map_to_vector(llvm::seq(integers.getNumElements()),
                                      [&](int64_t lane) { return lane * dot.terms + term; });
    Value taken = vector::ShuffleOp::create(b, operand, operand, places);
    if (number == DotInstruction::Number::U8)
      return arith::ExtUIOp::create(b, integers, taken);
    return arith::ExtSIOp::create(b, integers, taken);
  }

  // Of the bits of a subnormal f32, only the sign may stay.
  Value flush(Value bits) {
    if (!dot.flushesSubnormals)
      return bits;
    constexpr int32_t exponentBits = 0x7f800000;
    Value exponent = arith::AndIOp::create(b, bits, splat(exponentBits));
    Value isTiny = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, exponent, splat(0));
    return arith::SelectOp::create(b, isTiny, arith::AndIOp::create(b, bits, splat(INT32_MIN)),
                                   bits);
  }

  ImplicitLocOpBuilder &b;
  const DotInstruction &dot;
  VectorType integers;
};

} // namespace

const DotInstruction *findBf16Dot(const Machine &machine) {
  auto found =
      llvm::find_if(machine.dots, [](const DotInstruction *dot) { return !dot->isInteger(); });
  return found == machine.dots.end() ? nullptr : *found;
}

Value emitDot(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
              Value sums, Value left, Value right) {
  if (!machine.emulatesDots)
    return dot.emit(b, sums, left, right);
  PortableDot portable(b, dot, machine.lanes);
  return dot.isInteger() ? portable.emitInteger(sums, left, right)
                         : portable.emitBf16(sums, left, right);
}

// Adds each two neighbouring lanes.
static Value addNeighbours(ImplicitLocOpBuilder &b, Value vector) {
  auto take = [&](int64_t first) -> Value {
    int64_t count = cast<VectorType>(vector.getType()).getNumElements() / 2;
    return vector::ShuffleOp::create(
        b, vector, vector,
        llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) { return 2 * lane + first; }));
  };
  Value even = take(0);
  return arith::AddIOp::create(b, even, take(1));
}

Value emitPairs(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                Value sums, Value left, Value right) {
  if (!machine.emulatesDots)
    return dot.emitPairs(b, sums, left, right);
  VectorType words = cast<VectorType>(left.getType()).clone(b.getI16Type());
  Value x = arith::ExtUIOp::create(b, words, left), y = arith::ExtSIOp::create(b, words, right);
  return arith::AddIOp::create(b, sums, addNeighbours(b, arith::MulIOp::create(b, x, y)));
}

Value emitPairTotals(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                     Value pairs) {
  if (!machine.emulatesDots)
    return dot.emitPairTotals(b, pairs);
  return addNeighbours(
      b, arith::ExtSIOp::create(b, cast<VectorType>(pairs.getType()).clone(b.getI32Type()), pairs));
}

} // namespace mlc
